# Lists the login's bare jobs, and the claims of other logins' jobs.
echo "login $login"
# A job has its claim before its folder, and its exit code before it lets go of
# the claim. In this order, one with neither claim nor code is really lost.
for job in "$host_dir"/jobs/*; do
	echo "job ${job##*/}"
	[ ! -e "$job/waiting" ] || ! job_waits "${job##*/}" || echo "waits ${job##*/}"
	# Its claim is missing for a moment after /var/tmp was wiped.
	if [ ! -e "$job/exit" ] && [ ! -e "$claims_dir/${job##*/}" ] && read -r _ boot sid born <"$job/started" &&
		[ -e "/proc/$sid" ] && is_same_session "$boot" "$sid" "$born"; then
		echo "live ${job##*/}"
	fi
done 2>/dev/null
for claim in "$claims_dir"/*; do
	if [ -f "$claim" ] && [ ! -L "$claim" ] && claim_is_live "$claim"; then
		echo "live ${claim##*/}"
		[ -d "$host_dir/jobs/${claim##*/}" ] || head -c 8192 "$claim" | awk '{ print "claim", $0 }'
	fi
done 2>/dev/null
cd "$host_dir/jobs" 2>/dev/null || exit 0
find . -mindepth 2 -maxdepth 2 -type f ! -name 'log*' ! -name new -exec grep -H '' {} + 2>/dev/null
exit 0
