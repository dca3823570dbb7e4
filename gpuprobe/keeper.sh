# shellcheck shell=sh disable=SC2154,SC2317
# Holds a claim, on descriptor 8, for as long as its job's script runs.
# Takes: job_id, job_script.

# report WORD [TEXT] tells the client how the start went, and lets it go.
report() {
	printf '%s\n' "${2-}" | tail -n 15 | cut -c 1-400 | while IFS= read -r _line; do
		printf 'job %s said %s\n' "$job_id" "$_line"
	done
	echo "job $job_id $1"
	exec >/dev/null
}

# The time of a claim keeps cleaners of /var/tmp away from it.
refresh_claim() {
	touch -c "$claims_dir/$job_id"
}

trap '' HUP PIPE
cd / || exit
exec 7<"$shared_dir"
flock -s -w 5 7
echo "job $job_id ready"
if read -r _ <&4; then
	exec 4<&-
	eval "$job_script"
fi
rm -f "$claims_dir/$job_id"
