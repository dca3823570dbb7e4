# Adds each attempt to the job's record, which the helper has begun, and leaves a copy with the results. Part of node.sh.

# The record's last line closes its last attempt.
add_to_record() {
	record=${projects%/*}/records/$job_id
	{ sed '$d' "$record" && printf '%s\n}]}\n' "$1"; } >"$record.new" && mv "$record.new" "$record"
} 2>/dev/null

record_start() {
	_cards=$([ -z "${SLURM_JOB_GPUS-}" ] ||
		timeout -k 1 10 nvidia-smi -i "$CUDA_VISIBLE_DEVICES" --query-gpu=index,uuid,driver_version,name --format=csv,noheader 2>&1 |
		tr -d '"\134' | sed -n 's/^\([0-9]\+\), \([^,]*\), \([^,]*\), \(.*\)/{"index": \1, "uuid": "\2", "driver": "\3", "model": "\4"}/p' | paste -sd ,)
	add_to_record "}, {\"host\": \"$SLURM_JOB_NODELIST\", \"started\": \"$(date -u +%FT%TZ)\", \"cards\": [$_cards]"
}

is_marked() { if [ -e "$mark.$1" ]; then echo true; else echo false; fi; }

record_end() {
	_exit="\"code\": $code, \"time\": \"$(date -u +%FT%TZ)\", \"stopped\": $(is_marked stop), \"timed_out\": $(is_marked late)"
	add_to_record ", \"exit\": {$_exit}, \"scheduler_reason\": \"$(cat "$mark.why" 2>/dev/null)\""
	eval "set -- $task_own"
	[ -z "$results" ] || set -- "$task_out"
	[ -n "$(ls -A "$1")" ] && rm -f "$1/.fleet-job.json" && cp "$record" "$1/.fleet-job.json" || return 0
	[ -z "$patch" ] || ln -f "$patch" "$1/.fleet-changes.patch" || cp "$patch" "$1/.fleet-changes.patch"
} 2>/dev/null
