# shellcheck disable=SC1090
# Prints all that a spool knows, and changes nothing.
echo "spool $spool_id"
echo "dir $PWD"
echo "host $login@$host_name"
# Before the records, so that a worker which ends well meanwhile is not taken for dead.
! locked has_worker || echo working
[ ! -e paused ] || echo paused
for file in head waiting trouble plan; do
	[ ! -s "$file" ] || awk -v key="$file" '{ print key, $0 }' "$file"
done
for file in editions/*.sh; do
	[ ! -e "$file" ] || (. "./$file" && [ -d "$frozen" ] && echo "code $(basename "$file" .sh)")
done
[ ! -e packed ] || cat packed
cd records && find . -type f -exec grep -H '' {} +
exit 0
