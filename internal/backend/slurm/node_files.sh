# shellcheck disable=SC2016
# Gives a batch's task a folder to work in, and gathers its results from there. Part of node.sh.

list_stamps() { find . -type f ! -path "*$newline*" -exec stat -c '%s %y %n' {} +; }

make_folders() {
	task_work=${shared:-${code_dir:-$HOME}}
	[ -z "$own_copy" ] || [ "$attempt" != 1 ] || (cd "$own_copy" && list_stamps) >"$scratch/stamps"
	[ -n "$results" ] || return 0
	task_out=$results/$task_folder.$job_id
	for _earlier in "$task_out" "$task_out.work"; do
		[ ! -e "$_earlier" ] || mv "$_earlier" "$_earlier.$((attempt - 1))" || return
	done
	mkdir -p "$task_out" || return
	ln "$log" "$task_out/fleet.log" 2>/dev/null
	export FLEET_OUT="$task_out"
	if [ -z "$shared" ]; then
		task_work=$task_out.work
		cp -pRP --reflink=auto "$code_dir" "$task_work" && (cd "$task_work" && list_stamps) >"$scratch/stamps" || return
	elif [ "$attempt" -gt 1 ]; then
		cp -RPf --preserve=timestamps "$scratch/own/." "$shared" 2>/dev/null
		cp -RPln "$scratch/common/." "$shared" 2>/dev/null
	elif [ "$retries" != 0 ]; then # a retry gets back the inputs that this attempt consumes
		mkdir "$scratch/own" "$scratch/common"
		(cd "$shared" && eval "cp -a --parents --reflink=auto -t \"\$scratch/own\" -- $task_inputs") 2>/dev/null
		(cd "$shared" && eval "cp -al --parents -t \"\$scratch/common\" -- $common_inputs") 2>/dev/null
	fi
	mkdir -p "$task_work/$task_workdir"
}

# Fails if a copy from a shared folder is not whole, since that would replace the user's own file.
gather_outputs() (
	# Without these links, no pattern leads into a data folder.
	eval "set -- $data_names"
	for _name; do [ ! -L "$task_work/$_name" ] || rm -f "$task_work/$_name"; done
	cd -P "$task_work/$task_workdir" || exit 0
	[ -z "$shared" ] || pwd -P >"$task_out/.fleet-folder"
	case $task_outputs in *'**'*) # bash expands these, and sed quotes the names
		task_outputs=$(bash -O globstar -c "printf '%s\0' $task_outputs" | LC_ALL=C sed -z "s,/\$,,; s/'/'\\\\''/g; s/.*/'&' /" | tr -d '\0') ;;
	esac
	eval "set -- $task_outputs"
	_whole=true
	# What a link leads to may be other tasks' too, so it is copied; and first, as it may be another output.
	for _pass in linked plain; do for _file; do
		_kind=linked _to=$task_out/$_file
		[ -n "$shared" ] || [ "$(readlink -f "./$_file")" != "$PWD/$_file" ] || _kind=plain
		if [ ! -e "$_file" ] || [ "$_kind" != "$_pass" ]; then continue; fi
		[ -d "${_to%/*}" ] || mkdir -p "${_to%/*}"
		if [ "$_kind" = plain ] && [ ! -e "$_to" ] && mv "./$_file" "$_to"; then continue; fi
		# Links in a shared folder may lead to what does not come home. One that leads nowhere stays a link.
		[ -z "$shared" ] || { cp -pRL "./$_file" "${_to%/*}/" 2>/dev/null && continue; } || rm -rf "$_to"
		cp -pRHn "./$_file" "${_to%/*}/" && continue
		note "the output $_file could not be gathered, and stays on the host"
		[ -z "$shared" ] || _whole=false
	done; done
	"$_whole"
)

# Drops the copies that the task did not touch, and keeps whatever else it wrote.
tidy_work() (
	[ -z "$shared" ] && cd "$task_work" || exit
	list_stamps | grep -Fxf "$scratch/stamps" | cut -d ' ' -f 5- | tr '\n' '\0' | xargs -0 rm -f
	cd .. && find "$task_work" -depth -type d -empty -delete
)
