# shellcheck shell=sh disable=SC2154
# Functions for the scripts that work in a stage. Takes: stage, project_dir, deploy_dir.

# Delays the end of the stage until leave_stage.
enter_stage() {
	[ -e "$stage/lock" ] && command exec 5<>"$project_dir/lock" 6<>"$stage/lock" &&
		flock -s -n 6 && flock -s -n 5 && [ -d "$stage" ] && return
	echo "the host stopped waiting for this client, and removed the upload" >&2
	return 1
}

# Keeps the frozen files after the stage, and from clean until leave_stage.
use_deploy() {
	command exec 3<>"$deploy_dir/used" && flock -s 3
}

leave_stage() {
	exec 3<&- 5<&- 6<&-
}

# note_image SLOT IMAGE keeps an image from being pruned, until the slot gets another.
note_image() {
	mkdir -p "$project_dir/images" && echo "$2" >"$project_dir/images/$1"
}
