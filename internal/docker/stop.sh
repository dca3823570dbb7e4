# Takes: grace (seconds), job_ids, and the containers as arguments.

# A job may end with any code when asked to, so a mark records why it ended.
if make_shared_dir 2>/dev/null; then
	for container; do
		mkdir "$shared_dir/stopped/$container"
		[ "$grace" != 0 ] || mkdir "$shared_dir/stopped/$container.killed"
	done 2>/dev/null
fi
# A low job may just have yielded, and must not start again.
for id in $job_ids; do
	! job_waits "$id" || echo "$grace" >"$host_dir/jobs/$id/stopped"
done
output=$(
	for container; do
		if [ "$grace" = 0 ]; then docker kill "$container"; else docker stop -t "$grace" "$container"; fi &
	done 2>&1 >/dev/null
	wait
)
survivors=
for container in $(docker ps -q --no-trunc || echo "$@"); do
	case " $* " in *" $container "*)
		timeout 10 docker wait "$container" >/dev/null 2>&1 && continue
		survivors=1
		rmdir "$shared_dir/stopped/$container" "$shared_dir/stopped/$container.killed" 2>/dev/null
		;;
	esac
done
[ -z "$survivors" ] || fail "${output:-a container is still running}"

for id in $job_ids; do
	await_supervisor "$id" 40 || fail "job $id is still waiting for cards"
	await_release "$id" || fail "job $id has ended, but its claim is still held"
done
