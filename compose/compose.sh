# shellcheck shell=sh disable=SC2154
# Functions that call Compose.
# Takes: compose_command, compose_project, compose_dir, environment (sh that
# exports the project's variables), compose_env_file (read in place of .env, or
# empty), source_values (words of sh: the NAME=VALUE that the uploaded files read),
# rendered (a whole compose file), networks.

# Prints the program that "docker compose" would start, to which that adds two more as slow.
# Fails unless docker is the plain client: a wrapper or a setgid copy may do what Compose needs.
find_plugin() {
	_config=${DOCKER_CONFIG:-$HOME/.docker}
	[ "$(command -v docker)" = /usr/bin/docker ] && [ ! -L /usr/bin/docker ] && [ ! -u /usr/bin/docker ] && [ ! -g /usr/bin/docker ] &&
		read -r _start </usr/bin/docker && [ "${_start#?ELF}" != "$_start" ] || return
	[ ! -e "$_config/config.json" ] || ! grep -qi cliPluginsExtraDirs "$_config/config.json" || return
	for _dir in "$_config" /usr/local/lib/docker /usr/local/libexec/docker /usr/lib/docker /usr/libexec/docker; do
		[ -e "$_dir/cli-plugins/docker-compose" ] || continue
		[ -x "$_dir/cli-plugins/docker-compose" ] && echo "$_dir/cli-plugins/docker-compose"
		return
	done
	return 1
} 2>/dev/null

# compose ARGUMENT... runs Compose, for at most $limit seconds if that is set.
compose() (
	cd "$compose_dir" || exit
	set -- -p "$compose_project" --project-directory "$compose_dir" ${compose_env_file:+--env-file "$compose_dir/$compose_env_file"} "$@"
	# shellcheck disable=SC2086 # a command of one or two words
	if [ "$compose_command" = "docker compose" ] && _plugin=$(find_plugin); then set -- "$_plugin" "$@"; else set -- $compose_command "$@"; fi
	set -- ${limit:+timeout -k 5 "$limit"} "$@"
	[ -z "${source_values-}" ] || eval "export $source_values"
	eval "$environment"
	export PWD LC_ALL=C.UTF-8 COMPOSE_IGNORE_ORPHANS=true COMPOSE_REMOVE_ORPHANS=false COMPOSE_HTTP_TIMEOUT=300 BUILDKIT_PROGRESS=plain
	exec "$@"
)

# The rendered file holds secrets, so it never lies on a disk.
compose_rendered() {
	printf '%s\n' "$rendered" | compose -f - "$@"
}

networks_exist() {
	# shellcheck disable=SC2086 # names without spaces
	[ -z "$networks" ] || docker network inspect $networks >/dev/null 2>&1
}

# Runs its arguments, which may create networks. Docker lets callers that race
# create several of one name, and then no container can join any of them.
with_networks() {
	if ! networks_exist; then
		{
			flock -w 300 9 || return
			networks_exist || {
				"$@"
				return
			}
		} 9<"$shared_dir/networks"
	fi
	"$@"
}
