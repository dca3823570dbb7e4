# shellcheck shell=sh disable=SC2154
# Prints the output of the containers in "$@". Takes: tail, follow.
print_log() {
	docker logs --tail "$tail" ${follow:+--follow} "$1" 2>&1
}
print_logs "$@"
