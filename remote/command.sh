# shellcheck shell=sh disable=SC2154,SC2016
# Starts a user's command, in a session of its own. Names begin with "_" so as to
# change none of the login's variables. Takes: _text.

_setsid=$(command -v setsid) || fail "there is no setsid on the host; it comes with util-linux"

# become SETUP [WRAPPER...] runs the sh text SETUP in the new session, and then the command.
# Its text goes by the environment, which other logins cannot read as they can a command line.
become() {
	_setup=$1
	shift
	# Without --norc, bash under sshd would read .bashrc a second time.
	if _bash=$(command -v bash); then set -- "$@" "$_bash" --norc; else set -- "$@" /bin/sh; fi
	use_login_environment
	FLEET_COMMAND=$_text exec "$_setsid" /bin/sh -c "$_setup"' && shift && exec "$@"' fleet "$_file" \
		"$@" -c '_text=$FLEET_COMMAND; unset FLEET_COMMAND; eval "$_text"' "${_bash:-sh}"
}
