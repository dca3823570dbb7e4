# Goes before stop.sh, to stop a job that may be yet to start. Takes: job_ids, which is one id.
while :; do
	container=$(docker ps -q --no-trunc -f "label=fleet.job=$job_ids") || exit
	[ -z "$container" ] || break
	claim_is_live "$claims_dir/$job_ids" || exit 0
	sleep 0.2
done
[ ! -e "$shared_dir/stopped/$container" ] || exit 0
set -- "$container"
