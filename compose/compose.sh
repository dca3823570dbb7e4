# shellcheck shell=sh disable=SC2154
# Functions that call Compose.
# Takes: compose_command, compose_project, compose_dir, environment (sh that
# exports the project's variables), ids (which of UID and GID to set), rendered
# (a whole compose file), networks.

# compose ARGUMENT... runs Compose, for at most $limit seconds if that is set.
compose() (
	cd "$compose_dir" || exit
	# shellcheck disable=SC2086 # a command of one or two words
	set -- ${limit:+timeout -k 5 "$limit"} $compose_command -p "$compose_project" --project-directory "$compose_dir" "$@"
	# Through env, since bash keeps UID for itself.
	case $ids in *UID*) set -- env "UID=$(id -u)" "$@" ;; esac
	case $ids in *GID*) set -- env "GID=$(id -g)" "$@" ;; esac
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
