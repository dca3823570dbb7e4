# Copies stdin to a command's named pipe. It is no failure if the command has stopped reading.
[ -p "$pipe" ] || exit 0
# Opening it both ways first cannot block.
# shellcheck disable=SC2094
command exec 3<>"$pipe" 4>"$pipe" 3<&- || { [ ! -p "$pipe" ] && exit 0; } || exit
if [ -p "$pipe" ]; then
	cat >&4
else
	# The command ended just now, so opening the pipe made a file.
	rm -f "$pipe" && rmdir "${pipe%/*}"
fi 2>/dev/null
exit 0
