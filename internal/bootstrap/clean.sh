# Removes the helpers that no process runs, and no batch needs.

is_running() {
	for _program in /proc/[0-9]*/exe; do
		# shellcheck disable=SC3013 # dash, busybox and bash have -ef
		if [ "$_program" -ef "$1" ]; then return 0; fi
	done
	return 1
}

# A spool's "program" names the helper with which its worker is started again.
is_needed_by_batch() {
	for _spool in "$host_dir"/projects/*/*/batches/*; do
		grep -qsF "${1##*/}" "$_spool/program" || continue
		if [ -n "$(find "$_spool/queue" "$_spool/running" -mindepth 1 2>/dev/null | head -n 1)" ]; then return 0; fi
	done
	return 1
}

# The folder stays, since a launch may have just made it. Fails, so that in_helper_dirs goes on to the next folder.
remove_unused() {
	is_own_dir "$1" || return 1
	for _helper in "$1"/*; do
		case ${_helper##*/} in *[!0-9a-f]*) continue ;; esac
		is_running "$_helper" || is_needed_by_batch "$_helper" || rm -f "$_helper" "$1/.${_helper##*/}"
	done
	remove_cut_uploads "$1"
	return 1
}

in_helper_dirs remove_unused || :
