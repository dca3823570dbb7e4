# shellcheck shell=sh disable=SC2154
# Sends the logs of the tasks that are its arguments.
# One process follows them all, with one squeue. Takes: tail (a count, or empty for all), follow.
cd "$host_dir/projects" || exit 1

# send_new NUMBER LOG
send_new() {
	[ -e "$2" ] || return 0
	eval "_offset=\${sent_$1-0}"
	if [ -n "$tail" ] && [ "$round" = 0 ]; then
		_size=$(wc -c <"$2") && _offset=$(offset_of_tail "$tail" "$_size" <"$2") || return 0
	fi
	if send_file "$1" "$2" "$_offset"; then eval "sent_$1=$size"; fi
}

# may_run FOLDER INDEX goes by the marks, and for a task that leaves none by the last look at the queue.
may_run() {
	[ -d "$1" ] && [ ! -e "$1/void" ] || return
	if { read -r _ _ _reason <"$1/marks/$2.end"; } 2>/dev/null && [ -z "$_reason" ]; then return 1; fi
	[ -n "$looked" ] || return 0
	case $live in *"/$1/$2 "*) return 0 ;; esac
	case $unsent in *" $1 "*) return 0 ;; esac
	return 1
}

look_at_queue() {
	unsent=$(for _task; do [ -e "${_task%/*}/id" ] || echo "${_task%/*}/begun"; done | sort -u | while read -r _begun; do
		[ -z "$(find "$_begun" -mmin -5)" ] || echo " ${_begun%/*} "
	done)
	_queue=$(print_queue 2>/dev/null) || return
	live=$(printf '%s\n' "$_queue" | awk -F '|' -v ended="^(COMPLETED|$bad_ends)$" '$3 !~ ended { print $NF "/" ($2 + 0) " " }')
	looked=1
}

folders=$(for task; do echo "${task%/*}"; done | sort -u)
round=0 next_look=2 looked=''
while :; do
	if [ "$round" -ge "$next_look" ]; then
		look_at_queue "$@"
		next_look=$((round + (round > 300 ? 30 : round / 10 + 3)))
	fi
	# NFS remembers that a file was missing, until its folder is opened.
	for folder in $folders; do true 3<"$folder/marks" 4<"$folder/logs"; done 2>/dev/null
	number=-1 open=''
	for task; do
		eval "over=\${over_$((number += 1))-}"
		[ -z "$over" ] || continue
		if [ -n "$follow" ] && may_run "${task%/*}" "${task##*/}"; then open=1; else eval "over_$number=1"; fi
		send_new "$number" "${task%/*}/logs/${task##*/}"
	done
	[ -n "$open" ] || exit 0
	sleep 1
	round=$((round + 1))
done
