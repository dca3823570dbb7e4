# Becomes a shell under sudo that waits for a script. sudo logs its arguments, so
# they hold only markers and a name. With _group the shell is the login's own,
# with that one group more; without, it is root's.
# Takes: _name, _prompt, _ready, _group, _may_ask.

_sudo=$(command -v sudo) || fail "there is no sudo on the host"
# shellcheck disable=SC2016 # the inner shell expands it
set -- /bin/sh -c 'echo "$1"; echo "$1" >&2; read -r _size && eval "$(head -c "$_size")"' "fleet $_name" "$_ready"
if [ -n "$_group" ]; then
	_setpriv=$(command -v setpriv) || fail "there is no setpriv on the host; it comes with util-linux"
	set -- "$_setpriv" --reuid "$(id -u)" --regid "$(id -g)" --groups "$(id -G | tr ' ' ,),$_group" "$@"
fi
use_login_environment
if [ -n "$_group" ]; then
	# The client puts this in front of the script, since sudo lets none of it through.
	echo "unset SUDO_COMMAND SUDO_USER SUDO_UID SUDO_GID SUDO_HOME; umask $(umask)"
	export -p
fi
[ -z "$_may_ask" ] || exec "$_sudo" -S -p "$_prompt
" -- "$@"
exec "$_sudo" -n -- "$@"
