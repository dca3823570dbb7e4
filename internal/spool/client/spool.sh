# shellcheck disable=SC2034
# Enters a spool without the helper; docs/formats.md describes the folder. A missing one ends the script.
# Takes: spool_path, below the projects folder, and known_version.
{ cd -P "$host_dir/projects/$spool_path" && read -r version spool_id <id; } 2>/dev/null || exit 0
[ "$version" -le "$known_version" ] || fail "$PWD was made by a later fleet"
# Version 1 has its locks there, and its runners may outlast an upgrade.
local_dir=$shared_dir/spools/$spool_id

# locked COMMAND... runs it under the spool's lock.
locked() (
	[ ! -d "$local_dir/spool" ] || { exec 3<"$local_dir/spool" && flock -w 50 3; } || exit
	exec 6<records && flock -w 50 6 && "$@"
)

has_worker() {
	if [ "$version" = 1 ]; then set -- "$local_dir/worker"; else set -- queue; fi
	[ -d "$1" ] && ! (flock -s -n 4) 4<"$1"
}
