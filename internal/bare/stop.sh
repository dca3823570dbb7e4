# Takes: grace (seconds), and the jobs' ids as arguments.
session_and_processes() {
	if read -r _ _boot _sid _born <"$host_dir/jobs/$1/started" && is_same_session "$_boot" "$_sid" "$_born"; then echo "$_sid"; fi
	processes_of_job "$1"
} 2>/dev/null

for id; do
	if [ ! -e "$host_dir/jobs/$id/exit" ] || job_waits "$id"; then echo "$grace" >"$host_dir/jobs/$id/stopped"; fi
	end_family TERM "$grace" session_and_processes "$id" &
done
wait
for id; do
	await_supervisor "$id" $((grace + 40)) || fail "job $id is still waiting for cards"
	await_release "$id" || fail "job $id has a process that does not end"
done
