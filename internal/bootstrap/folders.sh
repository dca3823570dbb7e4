# Where a login keeps the helper on a host; docs/protocol.md describes it.

# in_helper_dirs FUNCTION calls it with each folder, the preferred first, until it succeeds.
# No two hosts share one: over NFS, a program that one host removes crashes on the other.
in_helper_dirs() {
	"$1" "$host_dir/helper" ||
		"$1" "${XDG_CACHE_HOME:-$HOME/.cache}/fleet/helper@$host_name" ||
		{ [ -d "${XDG_RUNTIME_DIR-}" ] && "$1" "$XDG_RUNTIME_DIR/fleet-helper"; }
}

# shellcheck disable=SC3067 # dash, busybox and bash have -O
is_own_dir() { [ -d "$1" ] && [ -O "$1" ] && [ ! -L "$1" ]; }

# has_digest FILE DIGEST
has_digest() { [ "$(sha256sum <"$1")" = "$2  -" ]; } 2>/dev/null

# An upload that is under way has been written to within the last minutes.
remove_cut_uploads() { find "$1" -maxdepth 1 -name '*.part*' -mmin +5 -exec rm -f {} + || :; } 2>/dev/null
