# Goes before stop.sh, to stop a job that may be yet to start. Takes: job_id.
while :; do
	claim_is_live "$claims_dir/$job_id" || exit 0
	[ ! -e "$host_dir/jobs/$job_id/record" ] || break
	sleep 0.2
done
[ ! -e "$host_dir/jobs/$job_id/stopped" ] || exit 0
set -- "$job_id"
