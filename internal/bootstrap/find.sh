# shellcheck disable=SC2034
# Sets _helper to the path of a whole helper that may run, or exits with 127.
# Takes: _own, the client's own program if this is its machine; _digests, one for each kind of CPU.

holds_helper() {
	is_own_dir "$1" || return
	for _digest in $_digests; do
		_helper=$1/$_digest
		if [ -x "$_helper" ] && has_digest "$_helper" "$_digest"; then return 0; fi
	done
	return 1
}

_helper=$_own
[ -n "$_helper" ] || in_helper_dirs holds_helper || exit 127
