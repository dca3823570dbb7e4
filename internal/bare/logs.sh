# shellcheck shell=sh disable=SC2154
# Sends the logs of the jobs whose ids are its arguments. Takes: tail, follow, part_size.
# Part 0 of a log is the file "log", and part N is "log.N". The parts before the last two are removed.

# find_next_part sets next to the first part after this one, or to nothing.
find_next_part() {
	next=''
	for _file in "$log".[1-9]*; do
		_part=${_file#"$log".}
		case $_part in *[!0-9]*) continue ;; esac
		if [ "$_part" -gt "$part" ] && [ "$_part" -le "${next:-$_part}" ]; then next=$_part; fi
	done
}

name_part() {
	if [ "$part" = 0 ]; then file=$log; else file=$log.$part; fi
}

# Sets part and offset to where the last lines begin.
seek_tail() {
	set --
	_total=0 _sizes='' next=0
	while [ -n "$next" ]; do
		part=$next
		name_part
		find_next_part
		_size=$(wc -c <"$file") || continue
		_total=$((_total + _size)) _sizes="$_sizes $part:$_size"
		set -- "$@" "$file"
	done
	offset=$(cat /dev/null "$@" | offset_of_tail "$tail" "$_total")
	for _size in $_sizes; do
		part=${_size%:*}
		[ "$offset" -gt "${_size#*:}" ] || break
		offset=$((offset - ${_size#*:}))
	done
}

# Sends the log from part and offset on, and moves them to its end.
send_rest() {
	while :; do
		name_part
		find_next_part # first, since a part is complete once there is a next one
		_missing=0
		if send_file "$number" "$file" "$offset"; then
			offset=$size
		elif [ "$part" = 0 ] || [ -z "$next" ]; then
			return 1
		else
			_missing=$((part_size - offset))
		fi
		[ -n "$next" ] || return 0
		_missing=$((_missing + (next - part - 1) * part_size))
		[ "$_missing" -le 0 ] || echo "cut $number $_missing"
		part=$next offset=0
	done
}

while :; do
	number=-1 any_live=''
	for id; do
		number=$((number + 1)) log=$host_dir/jobs/$id/log
		eval "position=\${position_$number-}"
		[ "$position" != end ] || continue
		is_live=''
		if [ -n "$follow" ] && claim_is_live "$claims_dir/$id"; then is_live=1; fi
		part=0 offset=0
		if [ -n "$position" ]; then
			part=${position%:*} offset=${position#*:}
		elif [ -n "$tail" ]; then
			seek_tail
		fi
		if send_rest; then
			[ -z "$is_live" ] || position=$part:$offset any_live=1
		elif [ -z "$position" ]; then # else a clean has removed the job since the last round
			is_live=''
			echo "failed $number"
		fi
		[ -n "$is_live" ] || position=end
		eval "position_$number=$position"
	done
	[ -n "$any_live" ] || exit 0
	sleep 0.2
done
