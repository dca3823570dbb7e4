# shellcheck disable=SC2034
# Sets _helper to the path of a whole helper that may run, or exits with 127.
# Takes: _own, the client's own program if this is its machine; _digests, one for each kind of CPU.

# is_whole FILE DIGEST reads the file at its first use, and again after it has changed or the host has booted.
is_whole() {
	read -r _boot </proc/sys/kernel/random/boot_id
	_state="$_boot $(stat -c '%i %s %z' "$1")" || return
	read -r _checked <"${1%/*}/.$2" && [ "$_checked" = "$_state" ] && return
	has_digest "$1" "$2" && { echo "$_state" >"${1%/*}/.$2" || :; }
} 2>/dev/null

holds_helper() {
	is_own_dir "$1" || return
	for _digest in $_digests; do
		_helper=$1/$_digest
		if [ -x "$_helper" ] && is_whole "$_helper" "$_digest"; then return 0; fi
	done
	return 1
}

_helper=$_own
[ -n "$_helper" ] || in_helper_dirs holds_helper || exit 127
