# shellcheck disable=SC2046,SC2086 # lists of ids
# Finds and ends trees of processes.

# family ID... prints the live processes that are, descend from or share a session with those given.
family() {
	cat /proc/[0-9]*/stat 2>/dev/null | awk -v known="$*" '
		{ pid = $1; sub(/.*\) /, ""); if ($1 != "Z") { parent[pid] = $2; session[pid] = $4 } }
		END {
			for (n = split(known, given, " "); n > 0; n--) ours[given[n]] = 1
			do {
				grew = 0
				for (pid in parent) if (!(pid in ours) && (parent[pid] in ours || session[pid] in ours)) grew = ours[pid] = 1
			} while (grew)
			for (pid in ours) if (pid in parent) printf "%s ", pid
		}'
}

# processes_of_job ID prints those that have the job's id in their environment.
processes_of_job() { grep -lsF "FLEET_JOB_ID=$1" /proc/[0-9]*/environ | cut -d / -f 3; }

# end_family SIGNAL SECONDS FINDER... signals the family of the ids that FINDER prints, gives it that long to end,
# and kills what is left. It fails if that does not help.
end_family() {
	_signal=$1 _until=$(($(date +%s) + $2)) _pids=''
	[ "$2" != 0 ] || _signal=KILL
	shift 2
	while _pids=$(family $("$@") $_pids) && [ -n "$_pids" ]; do
		kill -s "$_signal" $_pids 2>/dev/null
		sleep 0.1
		_now=$(date +%s)
		if [ "$_now" -gt "$_until" ] || [ "$_signal" = KILL ]; then _signal=KILL; else _signal=0; fi
		[ "$_now" -le $((_until + 10)) ] || return 1
	done
}
