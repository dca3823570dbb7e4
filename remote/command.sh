# shellcheck disable=SC2016
# Starts a user's command, in a session of its own. Names begin with "_" so as to
# change none of the login's variables. Takes: _text.

# find_program NAME sets _program to its path. "command -v" would take a subshell, which counts on many hosts.
find_program() {
	_folders=$PATH:
	while [ -n "$_folders" ]; do
		_program=${_folders%%:*}/$1 _folders=${_folders#*:}
		[ ! -f "$_program" ] || [ ! -x "$_program" ] || return 0
	done
	return 1
}

find_program setsid || fail "there is no setsid on the host; it comes with util-linux"
_setsid=$_program

# become [WRAPPER...] turns this process into the command, in a new session.
# Its text goes by the environment, which other logins cannot read as they can a command line.
become() {
	# Without --norc, bash under sshd would read .bashrc a second time.
	if find_program bash; then _shell=$_program && set -- "$@" "$_shell" --norc; else _shell='sh' && set -- "$@" /bin/sh; fi
	use_login_environment
	FLEET_COMMAND=$_text exec "$_setsid" "$@" -c '_text=$FLEET_COMMAND; unset FLEET_COMMAND; eval "$_text"' "$_shell"
}
