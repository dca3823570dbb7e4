# shellcheck shell=sh disable=SC2154
# Takes: env_file (its text), env_exports (sh), gpu_request.

# create_container NAME ARGUMENTS... creates a container, and checks that it has exactly its cards.
create_container() {
	docker_create "" "$@" && read_user "$1" || return
	if [ -n "$_uid" ] && [ -n "$_has_roots_home" ]; then
		# The image's ENV HOME=/root is closed to this user.
		docker rm -v "$1" >/dev/null && docker_create "HOME=$HOME" "$@" || return
	fi
	# A read-only container takes no file, and runs all the same.
	[ -z "$_uid" ] || add_account "$1" >/dev/null 2>&1
	has_cards "$1" "$gpu_request"
}

# docker_create DEFAULT NAME ARGUMENTS... takes a NAME=VALUE that env_file may override, or "".
docker_create() {
	_default=$1 _name=$2
	shift 2
	printf '%s\n%s' "$_default" "$env_file" | (
		eval "$env_exports"
		docker create --name "$_name" --env-file /dev/stdin "$@" >/dev/null
	)
}

# Sets _uid and _gid if the container runs as a number other than root's, and _has_roots_home and _mounts.
read_user() {
	_mounts=$(docker container inspect --format '{{.Config.User}}|{{range .Config.Env}}{{if eq . "HOME=/root"}}1{{end}}{{end}}
{{range .Mounts}}{{println .Destination}}{{end}}' "$1") || return
	IFS='|' read -r _user _has_roots_home <<-END
		$_mounts
	END
	_uid=${_user%%:*} _gid=0
	case $_uid in 0 | *[!0-9]*) _uid= ;; esac
	case ${_user#*:} in "$_user" | "" | *[!0-9]*) ;; *) _gid=${_user#*:} ;; esac
}

# is_mounted PATH tells whether writing to that path of the container would change the host.
is_mounted() {
	printf '%s\n' "$_mounts" | sed 1d | {
		while IFS= read -r _mount; do
			case $1/ in "$_mount"/*) exit 0 ;; esac
		done
		exit 1
	}
}

# Gives _uid a name and a home in the container's own layer. The home has the path of
# the login's, so that a value such as ${HOME}/.cache means a folder that it can write.
add_account() (
	_files=$(mktemp -d) || exit
	trap 'rm -rf "$_files"' EXIT
	cd "$_files" && mkdir etc || exit
	_container=$1 _account=$(id -un) _mode=755
	[ "$_uid" = "$(id -u)" ] || _account=user$_uid _mode=777
	set --
	docker cp -L "$_container:/etc/passwd" - | tar -xOf - >etc/passwd
	if ! is_mounted /etc/passwd && ! grep -q "^[^:]*:[^:]*:$_uid:" etc/passwd; then
		_known=$(cat etc/passwd)
		printf '%s\n%s\n' "${_known:-root:x:0:0::/root:/bin/sh}" "${_account:-user$_uid}:x:$_uid:$_gid::$HOME:/bin/sh" >etc/passwd &&
			chmod 644 etc/passwd && set -- etc/passwd
	fi
	if [ "$HOME" != / ] && ! is_mounted "$HOME"; then
		mkdir -p ".$HOME" && chmod "$_mode" ".$HOME" && set -- "$@" "${HOME#/}"
	fi
	[ $# = 0 ] || tar -cf - "$@" | docker cp - "$_container:/"
)
