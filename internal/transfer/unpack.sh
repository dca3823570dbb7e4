# Drops the store's outdated files, and unpacks an archive. Takes: dir, store, archive, and the keys of those files.
cd "$dir" || exit
[ -z "$store" ] || command exec 3<"$store" # the archive's hard links lead here
[ $# = 0 ] || (
	cd "$store" && { printf '%s\n' "$@" "" && ls; } |
		awk '$0 == "" { listing = 1 } !listing { outdated[$0]; next } (substr($0, 1, 33) substr($0, 58)) in outdated' | xargs -r rm -f
)
unpack "$archive" && exit
# tar goes on after a write that fails, and links that file into the store too.
[ -z "$store" ] || find "$store/" -type f -exec rm -f {} +
exit 1
