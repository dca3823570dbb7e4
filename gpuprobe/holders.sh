# The sections of a probe that do not come from a driver.

# Takes a heading, and the lines that "head -v" has printed.
print_claims() {
	heading=$1
	shift
	for line; do
		case $line in '==> '*' <==') echo "$heading" ;; *) printf ' %s\n' "$line" ;; esac
	done
}

is_known_locked() { case "<$locked_claims>" in *"<$1>"*) ;; *) return 1 ;; esac }

read_claims() {
	shared_dir_is_sound || return
	[ -z "$is_unshared" ] || { echo unshared && return; }
	case $spare_claims:${FLEET_HELPER_ADMIN_DIR:-${FLEET_HELPER_SHARED_DIR-}} in :* | *: | *:"${admin_dir:-$shared_dir}") ;; *) echo moved && return ;; esac
	set --
	for claim in "$claims_dir"/* ${admin_dir:+"$admin_dir"/claims/*} $spare_claims; do
		if [ ! -f "$claim" ] || [ -L "$claim" ] || [ -L "${claim%/*}" ] || [ -L "${claim%/*/*}" ]; then continue; fi
		supervised=1
		if ! is_known_locked "$claim" && ! claim_is_live "$claim"; then
			[ -z "$launching" ] || rm -f "$claim"
		elif [ -n "$supervised" ]; then
			set -- "$@" "$claim"
		else
			each_line "$(head -v -c 8192 "$claim")" print_claims claim
		fi 2>/dev/null
	done
	[ $# = 0 ] || each_line "$(head -v -c 8192 "$@" 2>/dev/null)" print_claims 'claim supervised'
	echo ok
}

read_rules() {
	if [ ! -f /etc/fleet.toml ] || [ ! -r /etc/fleet.toml ]; then
		echo closed
		return
	fi
	head -c 65537 /etc/fleet.toml | sed 's/^/ /'
}

# Other logins write these, so only so many files count, and only so much of each.
read_queue() {
	cd "${admin_dir:-$shared_dir}" || return
	timeout 3 find tickets -maxdepth 1 -type f -name '[0-9a-f]???????????' -size -65 -mmin -60 -exec stat -c '%Y %n' {} + | sort -rn | head -n 1000 |
		while read -r touched ticket; do
			if [ -f "$ticket" ] && { read -r text <&8 && ! flock -s -n 8; } 8<"$ticket"; then printf 'ticket %s %s\n' "$touched" "$text"; fi
		done
	first_lines ledgers | sed 's/^/use /'
} 2>/dev/null

read_samples() { cd "${admin_dir:-$shared_dir}" && first_lines samples; } 2>/dev/null

first_lines() {
	timeout 3 find "$1" -maxdepth 1 -type f ! -name '.*' -size -1025 -perm -004 | head -n 1000 | tr '\n' '\0' |
		xargs -0 -r timeout 3 grep -ah -m 1 '' | head -c 1000000
}

read_docker() { if [ "$containers" = none ]; then echo state absent; else inventory "$containers"; fi; }
