# shellcheck shell=sh
# Sends logs in the frames that logframes.go reads. Nothing here looks at lines, which may be of any length.

# send_file NUMBER FILE OFFSET sends what the file has after that many bytes, and sets size.
# Its frame is not written at once, so only one process of a script may send.
send_file() {
	{
		size=$(wc -c </proc/self/fd/4) || return
		[ "$size" -gt "$3" ] || return 0
		echo "raw $1 $((size - $3))"
		# The frame has its size even if the file shrinks.
		tail -q -c "+$(($3 + 1))" - /dev/zero <&4 | head -c "$((size - $3))"
	} 4<"$2"
} 2>/dev/null

# offset_of_tail LINES SIZE prints where the last lines of the first SIZE bytes of its input begin.
offset_of_tail() {
	echo $(($2 - $(head -c "$2" | tail -n "$1" | wc -c)))
}

# send_input NUMBER sends its input in frames that are written at once, so many processes may send together.
# It returns 1 if there was none, and 2 if there was little.
send_input() {
	base64 -w 4000 | awk -v number="$1" '{ print "base64", number, $0; fflush() } END { exit NR > 1 ? 0 : NR + 1 }'
}

# send_live_input NUMBER is send_input for input that comes slowly.
send_live_input() {
	while :; do
		dd bs=65536 count=1 2>/dev/null | send_input "$1"
		case $? in
		0) ;;
		2) sleep 0.05 ;;
		*) return 0 ;;
		esac
	done
}
