# Takes: grace (seconds), and the jobs' ids as arguments.
session_and_processes() {
	if read -r _ _boot _sid _born <"$host_dir/jobs/$1/started" && is_same_session "$_boot" "$_sid" "$_born"; then echo "$_sid"; fi
	processes_of_job "$1"
} 2>/dev/null

# Of a container that runs apart, only the first process is asked. Its client must stay, to pass on the last output.
signal_container() {
	tail -n 1 "$host_dir/jobs/$1/containers" | { read -r _ _number _boot _sid _born &&
		is_same_session "$_boot" "$_sid" "$_born" && if [ "$grace" = 0 ]; then kill -s KILL "$_sid"; else kill "-$_number" "$_sid"; fi; }
} 2>/dev/null

for id; do
	if [ ! -e "$host_dir/jobs/$id/exit" ] || job_waits "$id"; then echo "$grace" >"$host_dir/jobs/$id/stopped"; fi
	if signal_container "$id"; then signal=0; else signal=TERM; fi
	end_family "$signal" "$grace" session_and_processes "$id" &
done
wait
for id; do
	await_supervisor "$id" $((grace + 40)) || fail "job $id is still waiting for cards"
	await_release "$id" || fail "job $id has a process that does not end"
done
