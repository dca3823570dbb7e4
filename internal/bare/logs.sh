# shellcheck disable=SC2046,SC2317
# Sends the logs of the jobs whose ids are its arguments.
may_run() { job_waits "$1" || claim_is_live "$claims_dir/$1"; }

send_log() {
	if cd "$host_dir/jobs/$2" && [ -r log ]; then
		send_parts "$1" log $(ls -v log.*[0-9])
	elif [ -z "$is_following" ]; then # else a clean has removed the job since the last round
		echo "failed $1"
	fi
} 2>/dev/null

is_following=''
while send_round "$@"; do is_following=1 && sleep 0.2; done
