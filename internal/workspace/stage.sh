# shellcheck shell=sh disable=SC2154
# Keeps a stage for as long as the client lives. Takes: project, id, origin_is_checked.
# Descriptors: 5 the project's lock, 6 the stage's, both shared.

umask 077
project_dir=$host_dir/projects/$project
set -- "$project_dir"/origins/*
if [ -z "$origin_is_checked" ] && [ -e "$1" ] && [ ! -e "$project_dir/origins/$origin_id" ]; then
	echo "unknown origin"
	exit 0
fi
mkdir -p "$host_dir/stage" "$project_dir/store/config" "$project_dir/store/files" "$project_dir/outputs" || exit 1
exec 5<>"$project_dir/lock"
flock -s -w 120 5 || fail "$project_dir is being cleaned"

# A stage gets its name only once it is locked, or a sweep could end it.
new=$host_dir/stage/.$id
mkdir "$new" "$new/src" "$new/build" "$new/linked" "$new/copied" && echo "$project" >"$new/project" || exit 1
exec 6<>"$new/lock"
flock -s 6 && mv "$new" "$host_dir/stage/$id" || exit 1

note_origin "$project_dir" || exit 1

finish() {
	trap '' HUP TERM
	flock -w 25 6 # builds and starts hold it too
	exec 5<&- 6<&-
	end_stage "$host_dir/stage/$id"
	exit 0
}
trap finish HUP TERM
trap '' PIPE
(cd "$host_dir" && pwd -P)
receive >/dev/null
finish
