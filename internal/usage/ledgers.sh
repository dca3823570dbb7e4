# Prints the host's time, and the lines of all logins' samples and ledgers that have ended on first_day or later.
# Takes: first_day.

# Other logins write these, so only plain files count, and only so many.
published() { timeout 10 find "$@" -maxdepth 1 -type f ! -name '.*' -perm -004 | head -n 10000; }

# A job's sample goes only once it is in a ledger, so this order cannot miss it.
all_lines() {
	cd "${admin_dir:-$shared_dir}" || cd /dev || return
	published samples | tr '\n' '\0' | xargs -0 -r timeout 10 grep -ah -m 1 ''
	cat "$host_dir/ledger"
	own=$(head -n 1 "$host_dir/ledger")
	published ledgers histories | while read -r copy; do
		[ "$(timeout 3 head -c 4096 "$copy" | head -n 1)" = "$own" ] || timeout 60 cat "$copy"
		echo
	done
} 2>/dev/null

packing=plain
! command -v gzip >/dev/null || packing=gzip
date "+%s $packing"
all_lines | cut -b -65536 | awk -v first_day="$first_day" '(at = index($0, "\"ended\":\"")) && substr($0, at + 9, 10) >= first_day' |
	if [ "$packing" = gzip ]; then gzip -1; else cat; fi
