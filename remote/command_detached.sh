# shellcheck disable=SC2016
# Starts the command, and prints its id and the path of its log. Takes: _dir, _seconds.
_dir=$HOME/$_dir
_file=$(umask 077 && mkdir -p "$_dir" && mktemp "$_dir/$(date +%Y%m%d-%H%M%S).XXXXXX") || exit
set --
[ -z "$_seconds" ] || set -- "$(command -v timeout)" -k 3 "$_seconds"
# The id comes from inside the new session, so the end of this one cannot reach the command.
_pid=$(become /bin/sh -c 'echo $$ && exec >>"$1" 2>&1 && shift && exec "$@"' fleet "$_file" "$@" </dev/null &)
[ -n "$_pid" ] || fail "the command could not be started"
printf '%s %s' "$_pid" "$_file"
