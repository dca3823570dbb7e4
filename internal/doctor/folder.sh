# Tells of the folder that is its argument, or of the nearest above it. Only a real file shows a quota, or a file system without locks.
try_writing() (
	trial=$(mktemp "$1/.fleet-doctor.XXXXXX") || exit
	trap 'rm -f "$trial"' EXIT
	trap 'exit 1' HUP TERM
	echo trial | cat >"$trial" && flock -n "$trial" true
)

dir=$(nearest_dir "$1")
[ -n "${is_read_only-}" ] || output=$(try_writing "$dir" 2>&1) || echo "unwritable $dir: ${output##*: }"
echo "free $(df -Pk "$dir" 2>/dev/null | awk 'NR == 2 { print $(NF - 2) }') $dir"
