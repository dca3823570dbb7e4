# Runs before every script. A login without a terminal has a short PATH.
_login_path=$PATH _login_locale=${LC_ALL-}
PATH=$PATH:/usr/local/bin:/usr/bin:/bin:/usr/local/cuda/bin:/usr/lib/wsl/lib:/snap/bin:$HOME/.local/bin
LC_ALL=C
export PATH LC_ALL

# Undoes the above, for a program that is not fleet's own.
use_login_environment() {
	PATH=$_login_path LC_ALL=$_login_locale
	[ -n "$LC_ALL" ] || unset LC_ALL
}

# sshd lets a command run on when its client goes away, but it does close stdin.
end_with_client() {
	exec 3<&0 </dev/null
	# From a subshell, so that the script's own "wait" does not wait for it.
	(
		{
			while read -r _ <&3; do :; done
			kill -s TERM 0
		} >/dev/null 2>&1 &
	)
	exec 3<&-
}

# Prints the client's next message. Fails when the client has gone, or has sent
# no heartbeat (an empty line) for 30 seconds.
receive() {
	_size=
	while [ -z "$_size" ]; do
		# shellcheck disable=SC2016 # the inner shell expands it
		_size=$(timeout 30 sh -c 'read -r line && echo "$line"') || return 1
	done
	_message=$(timeout 30 head -c "$_size") && [ "${_message%.end}" != "$_message" ] || return 1
	printf '%s' "${_message%.end}"
}

# each_line TEXT COMMAND... runs the command with the lines of the text that are not empty as its last arguments.
# It starts no process, as sed would. Those take most of a probe's time.
# shellcheck disable=SC2086 # it is split into lines
each_line() {
	_lines=$1 _separators=$IFS IFS='
'
	shift
	set -f
	set -- "$@" $_lines
	set +f
	IFS=$_separators
	[ -z "$_lines" ] || "$@"
}

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}
