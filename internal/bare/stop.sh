# Takes: grace (seconds), and the jobs' ids as arguments.
session_and_processes() {
	if read -r _ _boot _sid _born <"$host_dir/jobs/$1/started" && is_same_session "$_boot" "$_sid" "$_born"; then echo "$_sid"; fi
	processes_of_job "$1"
} 2>/dev/null

for id; do
	[ -e "$host_dir/jobs/$id/exit" ] || echo "$grace" >"$host_dir/jobs/$id/stopped"
	end_family TERM "$grace" session_and_processes "$id" &
done
wait
for id; do
	await_release "$id" || fail "job $id has a process that does not end"
done
