# Prints the host's time, and the lines of all logins' samples and ledgers that have ended on first_day or later.
# Takes: first_day.

# Other logins write these, so only plain files count, only so many, and only so much of each. Takes a folder, and tests for find.
published() { _dir=$1 && shift && timeout 10 find "$_dir" -maxdepth 1 "$@" -type f ! -name '.*' -perm -004 | head -n 10000; }

# A job's sample goes only once it is in a ledger, so this order cannot miss it.
all_lines() {
	cd "${admin_dir:-$shared_dir}" || cd /dev || return
	published samples -size -1025 | tr '\n' '\0' | xargs -0 -r timeout 10 grep -ah -m 1 ''
	cat "$host_dir/ledger"
	own=$(head -n 1 "$host_dir/ledger")
	{ published ledgers; published histories; } | while read -r copy; do
		# The newest lines come last. This is more than the client takes, so it refuses a time for which any are missing.
		[ "$(timeout 3 head -c 4096 "$copy" | head -n 1)" = "$own" ] || timeout 60 tail -c $((257 << 20)) "$copy"
		echo
	done
} 2>/dev/null

packing=plain
! command -v gzip >/dev/null || packing=gzip
date "+%s $packing"
all_lines | cut -b -65536 | awk -v first_day="$first_day" '(at = index($0, "\"ended\":\"")) && substr($0, at + 9, 10) >= first_day' |
	if [ "$packing" = gzip ]; then gzip -1; else cat; fi
