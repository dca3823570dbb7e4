# Lists the login's spools in which tasks wait, or whose worker may take some from other hosts.
echo "login $login"
cd "$host_dir/projects" 2>/dev/null || exit 0
for spool in */*/batches/*; do
	[ -s "$spool/about" ] || continue
	waiting=$(find "$spool/queue" -type f | wc -l)
	note=''
	if grep -qs '^stands by' "$spool/waiting" && ! (flock -s -n 4) 4<"$spool/queue"; then read -r note <"$spool/waiting"; fi
	[ "$waiting" -gt 0 ] || [ -n "$note" ] || continue
	[ ! -e "$spool/paused" ] || note=paused
	echo "spool $spool $(cat "$spool/id") $waiting $(cat "$spool/about")"
	echo "note $note"
	sed 's/^/folder /' "$spool/deploys" 2>/dev/null
done
exit 0
