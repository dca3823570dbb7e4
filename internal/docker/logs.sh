# shellcheck shell=sh disable=SC2154,SC2317
# Defines print_log and attach for a container. print_log takes: tail, follow.

both_streams() { docker logs "$@" 2>&1; }
only_stdout() { docker logs "$@" 2>/dev/null; }
only_stderr() { { docker logs "$@" >/dev/null; } 2>&1; }

# follow_to_end CONTAINER READER [OPTIONS...] follows a log. Before Docker 23,
# following drops the last lines of a container that ends, so they are read again.
follow_to_end() {
	_container=$1
	shift
	_bytes=$({ "$@" --follow "$_container" | dd bs=65536 2>&4 >&3; } 4>&1 | sed -n 's/ byte.*//p')
	case $(docker container inspect --format '{{.ID}}' "$_container" 2>&1) in
	"$_container"*) "$@" "$_container" | tail -c "+$((_bytes + 1))" ;;
	*"No such"*) ;;
	*) return 1 ;;
	esac
} 3>&1

print_log() {
	if [ -z "$follow" ]; then
		both_streams --tail "$tail" "$1"
	elif [ "$tail" = all ]; then
		follow_to_end "$1" both_streams
	else
		_now=$(date +%s.%N | sed 's/\.[^0-9]*$//')
		both_streams --tail "$tail" --until "$_now" "$1" && follow_to_end "$1" both_streams --since "$_now"
	fi
}

attach() {
	follow_to_end "$1" only_stderr >&2 &
	follow_to_end "$1" only_stdout
	wait
	docker wait "$1" >/dev/null
}
