# shellcheck disable=SC2016
# Runs the command for as long as the client lives. This script's stdin carries
# no data, so its end is seen at once; the command's input comes through a named
# pipe, whose path is the first line of stdout. Takes: _has_input, _as_root.
# Descriptors: 3 the client, 4 the named pipe, 5 and 6 stdout, 7 the command's
# id and exit code, 8 its stderr.

# Holds the input open until the client says that it is whole, so that the
# command never takes a part of it for all.
watch_client() {
	exec 4>"$_file"
	while read -r _ <&3; do exec 4>&-; done
	trap '' TERM
	end_family TERM 3 echo "$1"
}

_dir='' _file=/dev/null
if [ -n "$_has_input" ]; then
	_dir=$(mktemp -d /tmp/fleet-input.XXXXXX 2>/dev/null || mktemp -d /dev/shm/fleet-input.XXXXXX) || exit
	_file=$_dir/pipe
	mkfifo -m 600 "$_file" || exit
	[ -z "$_as_root" ] || { chown "$SUDO_UID" "$_file" && chmod 711 "$_dir"; } || exit
fi

exec 3<&0 6>&1 </dev/null
# The two cats last as long as any child has the command's output, and this script with them.
{
	{
		{
			exec 8>&2 2>/dev/null
			(
				exec 2>&8 3<&- 5>&- 6>&- 8>&-
				read -r _pid _ </proc/self/stat && echo "$_pid" >&7 && exec <"$_file" 7>&- && echo "$_file" && become
			)
			echo "exit $?" >&7
		} 2>&1 >&5 | cat >&2 5>&-
	} 5>&1 | cat >&6
} 7>&1 | {
	read -r _pid
	case $_pid in
	'' | exit*) _code=126 ;;
	*)
		watch_client "$_pid" >/dev/null 2>&1 6>&- &
		read -r _ _code
		read -r _
		{ kill "$!" && wait; } 2>/dev/null
		;;
	esac
	[ -z "$_dir" ] || rm -rf "$_dir"
	exit "${_code:-126}"
}
