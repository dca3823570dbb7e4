# shellcheck shell=sh disable=SC2154
# Takes the containers as arguments. Without -f, Docker refuses one that runs
# again, and without -v its volumes stay.
said=$(docker rm "$@" 2>&1 >/dev/null | grep -v -e 'No such container' -e 'already in progress')
[ -z "$said" ] || fail "$said"
for container; do rmdir "$shared_dir/stopped/$container" "$shared_dir/stopped/$container.timed-out"; done 2>/dev/null
exit 0
