# shellcheck disable=SC2317
# Sends the logs of the tasks that are its arguments.
# One process follows them all, with one squeue. Takes: tail (a count, or empty for all), follow.
cd "$host_dir/projects" || exit 1

send_log() {
	set -- "$1" "${2%/*}/logs/${2##*/}"
	[ ! -e "$2" ] || send_parts "$@"
}

# may_run goes by the marks, and for a task that leaves none by the last look at the queue.
may_run() {
	set -- "${1%/*}" "${1##*/}"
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
while send_round "$@"; do
	sleep 1
	round=$((round + 1))
	if [ "$round" -ge "$next_look" ]; then
		look_at_queue "$@"
		next_look=$((round + (round > 300 ? 30 : round / 10 + 3)))
	fi
	# NFS remembers that a file was missing, until its folder is opened.
	for folder in $folders; do true 3<"$folder/marks" 4<"$folder/logs"; done 2>/dev/null
done
