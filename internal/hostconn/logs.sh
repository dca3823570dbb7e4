# Sends logs in the frames that logframes.go reads. Nothing here looks at lines, which may be of any length.

# send_parts NUMBER FILE... sends what the parts of a log have gained since the last call. Part N is the file "log.N".
# Its frames are not written at once, so only one process of a script may send.
send_parts() {
	_number=$1 _skip=0 _part=0 _offset=0
	shift
	if [ -n "$tail" ]; then
		_size=$(wc -c "$@" | awk 'END { print $1 }')
		_skip=$((_size - $(cat "$@" | head -c "$_size" | tail -n "$tail" | wc -c)))
	fi
	for _file; do {
		_before=$_part
		case $_file in log.*) _part=${_file#log.} ;; esac
		_size=$(wc -c </proc/self/fd/4)
		eval "_offset=\$((sent_${_number}_$_part + _skip)) sent_${_number}_$_part=$_size"
		_skip=$((_skip > _size ? _skip - _size : 0))
		[ "$_size" -gt "$_offset" ] || continue
		printf '%s\n' "part $_number $_part $_before $_size" "raw $_number $((_size - _offset))"
		# The frame has its size even if the file shrinks.
		tail -q -c "+$((_offset + 1))" - /dev/zero <&4 | head -c "$((_size - _offset))"
	} 4<"$_file"; done
} 2>/dev/null

# send_round HANDLE... calls the script's "send_log NUMBER HANDLE" for each job that had not ended by the last round.
# It succeeds if another round is needed, as the script's "may_run HANDLE" tells.
send_round() {
	number=-1 any_live=''
	for handle; do
		number=$((number + 1))
		eval "[ \$((has_ended_$number)) = 0 ]" || continue
		if [ -n "$follow" ] && may_run "$handle"; then any_live=1; else eval "has_ended_$number=1"; fi
		send_log "$number" "$handle"
	done
	tail=''
	[ -n "$any_live" ]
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
