# shellcheck shell=sh disable=SC2154
# Functions on what jobs leave in a project's folder. Takes: project_dir.

# open_up MODE FOLDER runs chmod as a container's root, whose files the login may not touch.
open_up() {
	for _image in $(cat "$project_dir/image" 2>/dev/null) \
		$(docker image ls -q --filter "label=fleet.image=${project_dir#"${project_dir%/*/*}/"}"); do
		docker image inspect "$_image" >/dev/null 2>&1 &&
			docker run --rm --network none --user 0 -e NVIDIA_VISIBLE_DEVICES=void -v "$2:/fleet-files" \
				--entrypoint chmod "$_image" -R "$1" /fleet-files && return
	done
	return 1
}

# remove FOLDER PATH... removes paths below a folder.
remove() {
	_folder=$1
	shift
	cd "$_folder" 2>/dev/null && [ $# -gt 0 ] || return 0
	printf './%s\0' "$@" | xargs -0 rm -rf 2>/dev/null && return
	open_up a+rwX "$_folder"
	printf './%s\0' "$@" | xargs -0 rm -rf
}

# Fails while a deploy of the project is under way, and keeps others from starting.
lock_project() {
	exec 5<>"$project_dir/lock"
	flock -n 5
}
