# Takes the containers as arguments. Without -f, Docker refuses one that runs
# again, and without -v its volumes stay.
output=$(docker rm "$@" 2>&1 >/dev/null | grep -v -e 'No such container' -e 'already in progress')
[ -z "$output" ] || fail "$output"
for container; do
	mark=$shared_dir/stopped/$container
	rmdir "$mark" "$mark.timed-out" "$mark.killed" "$mark.yielded" "$mark.outgrown" "$mark.strayed" "$mark.idle"
done 2>/dev/null

# Also the kept starts of containers that were removed with docker. They are listed before Docker is asked.
cd "$host_dir/log-starts" 2>/dev/null || exit 0
set -- *
existing=$(docker ps -aq --no-trunc) || exit 0
for container; do
	case $existing in *"${container%.end}"*) ;; *) rm -f "./$container" ;; esac
done
