# Changes one file below ~/.ssh, which other hosts may be changing too.
# Takes: action (append or replace), name, text (in base64), and before (the SHA-256 of what that was worked out from).
# Exits 75, with nothing done, if the file is no longer what it was.

umask 077
file=$HOME/.ssh/$name
mkdir -p "${file%/*}" || exit 1
file=$(readlink -f "$file") || fail "$HOME/.ssh/$name is a link to nowhere"
lock=$HOME/.ssh/.fleet-lock
read -r token </proc/sys/kernel/random/uuid
new=${file%/*}/.fleet-$token

holds_lock() { [ "$(readlink "$lock")" = "$1" ]; }

# A link is made atomically on NFS too, where flock may bind only its own host.
# A holder that has not changed for ten seconds is dead.
take_lock() {
	seen='' waited=0
	until output=$(ln -s "$token" "$lock" 2>&1); do
		holder=$(readlink "$lock")
		[ "$holder" = "$seen" ] || waited=0
		seen=$holder waited=$((waited + 1))
		[ -n "$holder" ] || [ "$waited" -lt 10 ] || fail "${output#ln: }"
		# Only one waiter at a time may break it, or a second could break the first's.
		if [ "$waited" -gt 100 ] && ln -s "$token" "$lock.$holder.$((waited / 100))" 2>/dev/null; then
			! holds_lock "$holder" || rm -f "$lock"
			rm -f "$lock.$holder".*
		fi
		sleep 0.1
	done
}

insist_unchanged() {
	holds_lock "$token" && [ "$({ [ ! -e "$file" ] || cat "$file"; } | sha256sum)" = "$before  -" ] || exit 75
}

write() { printf %s "$text" | base64 -d; }

trap 'rm -f "$new"; ! holds_lock "$token" || rm -f "$lock"' EXIT
trap 'exit 1' HUP TERM PIPE
take_lock
# What follows is short, and must not be cut when the client goes.
trap '' HUP TERM PIPE XFSZ
insist_unchanged

if [ "$action" = append ] && [ -w "$file" ]; then
	size=$(wc -c <"$file")
	write >>"$file" && sync "$file" && exit 0
	truncate -s "$size" "$file"
	exit 1
fi

if [ -e "$file" ]; then
	[ "$(stat -c %u "$file")" = "$(id -u)" ] || fail "$file belongs to $(stat -c %U "$file")"
	mode=$(stat -c %a "$file")
	cp -p "$file" "$new" && chmod u+w "$new" || exit 1
fi
[ "$action" = append ] || : >"$new"
write >>"$new" && chmod "${mode:-600}" "$new" && sync "$new" || exit 1
insist_unchanged
mv -f "$new" "$file"
