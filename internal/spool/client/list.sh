# Lists the login's spools in which tasks wait.
echo "login $login"
cd "$host_dir/projects" 2>/dev/null || exit 0
for spool in */*/batches/*; do
	[ -s "$spool/about" ] || continue
	waiting=$(find "$spool/queue" -type f | wc -l)
	[ "$waiting" -gt 0 ] || continue
	echo "spool $spool $(cat "$spool/id") $waiting $(cat "$spool/about")"
	[ ! -e "$spool/paused" ] || echo paused
	sed 's/^/folder /' "$spool/deploys" 2>/dev/null
done
exit 0
