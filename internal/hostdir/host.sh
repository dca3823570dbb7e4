# shellcheck disable=SC2034,SC3013,SC3017 # dash, busybox and bash have -ef and -k
# Where fleet keeps its state on a host; docs/protocol.md describes it.
# Takes: remote_dir, private_program.

shared_dir=/var/tmp/fleet admin_dir='' spare_claims='' is_unshared=''
if [ -f /etc/fleet.toml ]; then
	admin_dir=$(head -c 65536 /etc/fleet.toml | tr '\r' '\n' |
		sed -n "s|^[^#[:alnum:]_-]*shared_dir[[:space:]]*=[[:space:]]*[\"']\(/[[:alnum:]_./-]*\)[\"'].*|\1|p" | head -n 1)
	if [ "${admin_dir%/}" = "$shared_dir" ] || [ "$admin_dir" -ef "$shared_dir" ]; then admin_dir=''; fi
fi 2>/dev/null

case $remote_dir in
/*) ;;
\~) remote_dir=$HOME ;;
*) remote_dir=$HOME/${remote_dir#\~/} ;;
esac
# Many hosts may see one home, and many logins one remote_dir.
login=${FLEET_HELPER_LOGIN:-$(id -un 2>/dev/null)}
read -r host_name </proc/sys/kernel/hostname
host_dir=$remote_dir/$login@$host_name/v1

# Where /var/tmp is not everybody's, another folder serves. Only pam_namespace's files tell
# the exempt logins so too. Without them, nothing but the admin's folder is sure to be agreed on.
if [ -L /var/tmp ]; then _tmp=$(readlink -f /var/tmp); else _tmp=/var/tmp; fi
_private=$(awk -v login="$login" -v dirs="/ $_tmp /dev/shm /run/lock $admin_dir" "$private_program" \
	/proc/self/mountinfo /proc/1/mountinfo /etc/security/namespace.conf /etc/security/namespace.d/*.conf 2>/dev/null) || :
is_private() { case $_private in *"<$1 $2>"*) ;; *) return 1 ;; esac }
if is_private some "$_tmp" || is_private own "$_tmp"; then
	spare_claims='/var/tmp/fleet/claims/* /dev/shm/fleet/claims/* /run/lock/fleet/claims/*' _other=${admin_dir%/}
	for _dir in /dev/shm /run/lock; do
		if [ -z "$_other" ] && is_private some "$_tmp" && ! is_private some $_dir && [ -k $_dir ]; then _other=$_dir/fleet; fi
	done
	if [ -z "$_other" ] || is_private own "${admin_dir:-${_other%/*}}"; then is_unshared=1 _other=''; fi
	if [ -n "$_other" ] && is_private own "$_tmp"; then shared_dir=$_other admin_dir=''; else admin_dir=$_other; fi
fi
claims_dir=$shared_dir/claims

# Sets machine to what tells this host from those that share its home, whatever it is called:
# its id, which clones may share, and the address of the network card with its first route.
identify_machine() {
	machine='' _id=''
	read -r _id </etc/machine-id
	while [ -z "$machine" ] && read -r _card _; do
		_address=''
		read -r _address <"/sys/class/net/$_card/address"
		# Docker gives containers on different hosts the same few addresses.
		case $_address in "" | 02:42:* | 00:00:00:00:00:00) ;; *) machine="1 $_id $_address" ;; esac
	done </proc/net/route
} 2>/dev/null

# A host that has a new name keeps its folder. One with no mark of a machine counts if only the domain differs.
follow_renamed_host() {
	for _dir in "$remote_dir/$login@"*; do
		if [ ! -d "$_dir/v1" ] || [ -L "$_dir" ]; then continue; fi
		_former=${_dir##*@} _mark=''
		read -r _mark <"$_dir/v1/machine"
		if [ -n "$_mark" ]; then
			[ "$_mark" = "$machine" ] || continue
		else
			[ "$_former" = "${host_name%%.*}" ] || [ "${_former%%.*}" = "$host_name" ] || continue
		fi
		ln -sn "${_dir##*/}" "${host_dir%/v1}" # so that it is found even if the mark stops fitting
		[ -d "$host_dir" ] || host_dir=$_dir/v1
		return
	done
} 2>/dev/null

mark_host_dir() {
	_mark=''
	read -r _mark <"$host_dir/machine"
	[ -z "$machine" ] || [ "$_mark" = "$machine" ] || echo "$machine" >"$host_dir/machine"
} 2>/dev/null

identify_machine
[ -d "$host_dir" ] || follow_renamed_host
[ ! -d "$host_dir" ] || mark_host_dir || :

shared_dir_is_sound() {
	for _dir in "$shared_dir" "$claims_dir" "$shared_dir/launch" "$shared_dir/networks" "$shared_dir/stopped" \
		${admin_dir:+"$admin_dir" "$admin_dir/claims"}; do
		if [ -L "$_dir" ] || { [ -e "$_dir" ] && ! { [ -d "$_dir" ] && [ -r "$_dir" ] && [ -x "$_dir" ]; }; }; then
			echo "$_dir is a link, a file or closed to this login" >&2
			return 1
		fi
	done
}

make_shared_dir() {
	shared_dir_is_sound || return
	for _dir in "$claims_dir" "$shared_dir/launch" "$shared_dir/networks" "$shared_dir/stopped"; do
		[ -d "$_dir" ] || (umask 0 && mkdir -p "$_dir") || return
	done
}

# is_same_session BOOT SID BORN tells whether a stored session id can still mean that session.
is_same_session() {
	read -r _this_boot </proc/sys/kernel/random/boot_id
	case $2 in "" | *[!0-9]*) return 1 ;; esac
	[ "$1" = "$_this_boot" ] && { [ ! -e "/proc/$2" ] || [ "$(sed 's/.*) //' "/proc/$2/stat" | cut -d ' ' -f 20)" = "$3" ]; }
}

# A claim lives while it is locked, or while the bare job that it names has a process. Sets supervised if it is locked.
claim_is_live() {
	supervised=1
	# shellcheck disable=SC2046,SC2094 # the words of one line
	{
		flock -s -n 8 || return 0
		set -f
		set -- $(head -c 8192 <&8 | sed -n 's/^session //p')
		set +f
	} 8<"$1" || return 1
	supervised=''
	[ $# = 3 ] && is_same_session "$@" &&
		cat /proc/[0-9]*/stat | awk -v session="$2" '{ sub(/.*\) /, "") } $1 != "Z" && $4 == session { found = 1 } END { exit !found }'
} 2>/dev/null

# await_release ID waits until an ended job's cards are free.
await_release() {
	(flock -s -w 20 8) 2>/dev/null 8<"$claims_dir/$1"
	! claim_is_live "$claims_dir/$1"
} 2>/dev/null

# Removes a project's dangling images and of each service all but the newest and
# the one that last ran. Docker keeps those that a container uses. Takes the project's folder.
prune_images() (
	exec 6<>"$1/lock"
	flock -n 6 || exit 0 # a deploy is under way, and prunes when it ends
	_label=label=fleet.image=${1#"${1%/*/*}/"}
	if [ -s "$1/built" ]; then # it lists the containers that ran a build's steps
		sed 's/^/--filter=id=/' "$1/built" | xargs docker ps -aq --filter "$_label" | xargs -r docker rm -f
	fi
	docker image ls --filter "$_label" --format '{{.Repository}} {{.Tag}}' |
		awk '$1 ~ /^localhost\/fleet\// && $2 != "<none>" && seen[$1]++ { print $1 ":" $2 }' |
		grep -vxF "$(cat "$1"/images/* 2>/dev/null || echo none)" | xargs -r docker rmi 2>/dev/null
	docker image prune -f --filter "$_label" && rm -f "$1/built"
)

# Removes a stage, with its secrets and whatever else its deploy did not use.
end_stage() {
	_ended=${1%/*}/ended.${1##*/}
	# Renaming first stops an upload by SFTP. One by tar goes on until the folder is gone.
	mv "$1" "$_ended" 2>/dev/null || return 0
	read -r _project <"$_ended/project"
	_project=$host_dir/projects/$_project
	_deploy=$_project/deploys/${1##*[/.]}
	[ -e "$_deploy/used" ] || rm -rf "$_deploy"
	[ ! -e "$_ended/building" ] || sleep 1 # Docker ends a cancelled build in its own time
	for _ in 1 2 3 4 5; do rm -rf "$_ended" && break; done
	[ ! -e "$_project/built" ] || prune_images "$_project"
} >/dev/null 2>&1

# Ends the stages whose deploy died with the host or was killed there.
sweep_stages() {
	for _stage in "$host_dir"/stage/*; do
		[ -d "$_stage" ] || continue
		if [ ! -e "$_stage/lock" ] || (flock -n 6) 6<>"$_stage/lock"; then
			end_stage "$_stage"
		fi
	done
} 2>/dev/null

# Prints a folder, or the nearest one above it that exists.
nearest_dir() {
	while [ ! -d "${1:-/}" ]; do set -- "${1%/*}"; done
	echo "${1:-/}"
}

# job_waits ID tells whether a supervisor is there that may yet start the job, or start it again.
job_waits() {
	read -r _boot _sid _born <"$host_dir/jobs/$1/waiting" && [ -e "/proc/$_sid" ] && is_same_session "$_boot" "$_sid" "$_born"
} 2>/dev/null

# await_supervisor ID SECONDS waits until that is no longer so.
await_supervisor() {
	_until=$(($(date +%s) + $2))
	while job_waits "$1"; do
		[ "$(date +%s)" -le "$_until" ] || return 1
		sleep 0.1
	done
}
