# shellcheck shell=sh disable=SC2154
# Takes: grace (seconds), and the jobs' ids as arguments.
for id; do
	[ -e "$host_dir/jobs/$id/exit" ] || echo "$grace" >"$host_dir/jobs/$id/stopped"
	end_job "$id" "$grace" &
done
wait
for id; do
	await_release "$id" || fail "job $id has a process that does not end"
done
