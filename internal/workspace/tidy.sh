# Functions on what jobs leave in a project's folder. Takes: project_dir.

# as_root FOLDER COMMAND... runs a command in a folder as a container's root, whose
# files the login may not touch. It borrows an image that the project has run, or else Podman's user namespace.
as_root() {
	_mounted=$1
	_program=$2
	shift 2
	cat "$project_dir"/images/* 2>/dev/null | {
		while read -r _image; do
			docker image inspect "$_image" >/dev/null 2>&1 || continue
			docker run --rm -i --network none --user 0 -e NVIDIA_VISIBLE_DEVICES=void -v "$_mounted:/fleet-files" -w /fleet-files \
				--entrypoint "$_program" "$_image" "$@" <&7
			exit
		done
		cd "$_mounted" && command -v podman >/dev/null && podman unshare "$_program" "$@" <&7
	}
} 7<&0

# open_up FOLDER LIST NAME... lets the login read all below these names of a folder, and lists what it changed.
open_up() {
	_folder=$1
	_list=$project_dir/$2
	shift 2
	cd "$_folder" || return
	# One at a time, so that a folder is open before find goes into it.
	find "$@" ! -type l -user "$(id -u)" \( ! -perm -400 -o -type d ! -perm -100 \) -print0 -exec chmod u+rX {} \; >"$_list.own" 2>/dev/null
	as_root "$_folder" find "$@" ! -type l ! -perm -004 -print0 -exec chmod o+rX {} + >"$_list" || [ -s "$_list.own" ]
}

close_up() {
	_list=$project_dir/$2
	[ ! -s "$_list" ] || as_root "$1" xargs -0 -r chmod o-rx <"$_list"
	cd "$1" && xargs -0 -r chmod u-r <"$_list.own"
	rm -f "$_list" "$_list.own"
}

# remove FOLDER PATH... removes paths below a folder.
remove() {
	_folder=$1
	shift
	cd "$_folder" 2>/dev/null && [ $# -gt 0 ] || return 0
	printf './%s\0' "$@" | xargs -0 rm -rf 2>/dev/null && return
	for _path; do find "./$_path" -type d ! -perm -700 -exec chmod u+rwx {} \;; done 2>/dev/null
	printf './%s\0' "$@" | xargs -0 rm -rf 2>/dev/null && return
	printf './%s\0' "$@" | as_root "$_folder" xargs -0 rm -rf || printf './%s\0' "$@" | xargs -0 rm -rf
}

# Fails while a deploy of the project is under way, and keeps others from starting. That of a run may just be ending.
lock_project() {
	exec 5<>"$project_dir/lock"
	flock -w 2 5
}

# remove_outputs DEPLOYS NAME... removes lasting folders, unless the project has a
# deploy besides DEPLOYS, whose jobs were not looked at.
remove_outputs() {
	lock_project || fail "a deploy of this project is under way; clean again when it has ended"
	for _deploy in "$project_dir"/deploys/*; do
		case " $1 " in
		*" ${_deploy##*/} "*) ;;
		*) [ ! -e "$_deploy" ] || fail "this project was deployed just now, or has a batch under way; clean again later" ;;
		esac
	done
	shift
	for _name; do
		[ "$_name" = "${_name#batch-}" ] || is_at_rest "$project_dir/batches/${_name#batch-}" ||
			fail "the batch ${_name#batch-} is under way; clean again when it has ended"
	done
	remove "$project_dir/outputs" "$@" || return
	exec 6<&- # is_at_rest has left its lock there
	for _spool in "$project_dir"/batches/*; do pack_records "$_spool"; done
}

# remove_from_deploys PATH... first waits for the jobs that have just ended, and are removing their untouched files.
remove_from_deploys() {
	[ ! -e "$project_dir/tidying" ] || { exec 4<>"$project_dir/tidying" && flock -w 600 4; }
	remove "$project_dir/deploys" "$@"
}

# count_versions DIGEST... prints how many files these versions of the code have.
count_versions() {
	[ $# = 0 ] || (cd "$project_dir/code" && find "$@" ! -type d | wc -l)
}

# remove_versions DIGEST... removes and counts those that no deploy has come to name. The project must be locked.
remove_versions() {
	cd "$project_dir" && remove . code.old || return
	_named=$([ ! -d deploys ] || find deploys -maxdepth 2 -name code -exec cat {} +) || return
	for _digest; do
		shift
		case $_named in *"$_digest"*) ;; *) [ ! -d "code/$_digest" ] || set -- "$@" "$_digest" ;; esac
	done
	[ $# -gt 0 ] || return 0
	count_versions "$@"
	# No half of a version may keep its name, unless the disk has no room even for a folder.
	! mkdir code.old 2>/dev/null || (cd code && mv "$@" ../code.old)
	remove "$project_dir/code" "$@" && remove "$project_dir" code.old
}

# remove_environments DIGEST... removes and prints those that no deploy has come to name. The project must be locked.
remove_environments() {
	cd "$project_dir" || return
	_named=$([ ! -d deploys ] || find deploys -maxdepth 2 -name environment -exec cat {} +) || return
	for _digest; do
		case $_named in *"$_digest"*) continue ;; esac
		# Without this file, what an interrupted removal leaves is never used.
		rm -f "$project_dir/environments/$_digest/activate" && remove "$project_dir/environments" "$_digest" || return
		echo "$_digest"
	done
}
