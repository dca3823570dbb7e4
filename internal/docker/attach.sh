# shellcheck disable=SC2317
# Passes on the two streams of the container that is its argument, until that ends.
only_stdout() { docker logs "$@" 2>/dev/null; }
only_stderr() { { docker logs "$@" >/dev/null; } 2>&1; }

follow_to_end "$1" only_stderr >&2 &
follow_to_end "$1" only_stdout
wait
docker wait "$1" >/dev/null
