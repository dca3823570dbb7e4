# shellcheck shell=sh disable=SC2154
# Copies stdin to a command's named pipe. It is no failure if the command has stopped reading.
[ -p "$pipe" ] || exit 0
# Opening it both ways first cannot block.
# shellcheck disable=SC2094
command exec 3<>"$pipe" 4>"$pipe" 3<&- || { [ ! -p "$pipe" ] && exit 0; } || exit
cat >&4 2>/dev/null
exit 0
