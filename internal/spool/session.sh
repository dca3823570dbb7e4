# shellcheck shell=sh disable=SC2154,SC2317,SC2015
# Serves a client: runs each message, which calls the functions here. Takes: create.

umask 077
if [ -n "$create" ] && [ ! -s "$spool/id" ]; then
	mkdir -p "$spool/queue" "$spool/running" "$spool/records" "$spool/editions" "$spool/work" &&
		echo "1 $(od -An -N6 -tx1 /dev/urandom | tr -d ' \n')" >"$spool/id.$$" && sync "$spool/id.$$" || exit 1
	ln "$spool/id.$$" "$spool/id" 2>/dev/null # the first one wins
	rm -f "$spool/id.$$"
fi
[ -s "$spool/id" ] || {
	echo end
	exit 0
}
enter_spool || exit 1
# A client may move tasks here at any time, so "clean" leaves the code while this is held.
[ -z "$create" ] || { exec 8<"$locks" && flock -s -w 50 8; } || fail "$spool is being cleaned"
stamp=$locks/stamp.$$

# put FILE TEXT replaces a file in one step.
put() {
	printf '%s' "$2" >"$1.$$" && mv "$1.$$" "$1" && return
	rm -f "$1.$$"
	no_room
	fail "cannot write to $spool"
}

# deliver ENTRY TEXT ignores an entry that is here in any state.
deliver() {
	[ ! -s "records/$1" ] || return 0
	printf '%s' "$2" >"queue/$1" && echo queued >"records/$1" || {
		no_room
		return
	}
	[ ! -e cancelled ] || rm -f cancelled
}

# send ENTRY STATE SPOOL NEXT HOST hands an entry on, if it still is in that state.
send() {
	read_record "$1"
	[ "$state" = "$2" ] && { [ "$state" != queued ] || [ -e "queue/$1" ]; } || return 0
	echo "sent $3 $4 $5" >>"records/$1" || {
		no_room
		return
	}
	sent="$sent $1"
}

# A move must outlast a power cut before any client hears of it.
finish_sending() {
	[ -n "$sent" ] || return 0
	echo "$sent" | (cd records && xargs sync)
	echo "$sent" | (cd queue && xargs rm -f)
}

# deal LINES adds to the plan those tasks and hops that it does not have yet.
deal() {
	: >>plan
	printf '%s' "$1" | awk '{ split($1, part, "-") } !seen[part[3], part[4]]++' plan - >"plan.$$" &&
		sync "plan.$$" && mv "plan.$$" plan && sync . || fail "cannot write to $spool"
	print_plan
}

protect() {
	echo "$1" >>deploys
}

print_plan() {
	[ ! -e plan ] || sed 's/^/plan /' plan
}

# report all|new prints the records, and what the worker is doing.
report() {
	if [ "$1" = new ] && [ -e "$stamp" ]; then set -- -newer "$stamp"; else set --; fi
	touch -d "@$(($(date +%s) - 3))" "$stamp.next"
	(cd records && find . -type f "$@" -exec grep -H '' {} +)
	mv "$stamp.next" "$stamp"
	(flock -n 4) 4<"$locks/worker" || echo working
	[ ! -s waiting ] || { read -r _why <waiting && echo "waiting $_why"; } 2>/dev/null
	if find_full_disk; then
		echo "full-disk $full_disk"
		echo "waiting the disk that holds $full_disk is full"
	fi
	for _held in running/*; do
		[ ! -e "$_held" ] || [ -e "$locks/${_held#*+}.over" ] || { echo computing && break; }
	done
	[ ! -s trouble ] || sed 's/^/trouble /' trouble
}

revive() {
	[ -s settings ] || return 0
	if ! is_empty queue || ! is_empty running || [ -e untidy ]; then ensure_worker; fi
}

# The records stay as they are from a message's first order to its report.
obey() {
	sent=
	eval "$message"
	return 0
}

echo "spool $spool_id"
echo "results $results"
echo "host $login@$host_name"
[ ! -s head ] || echo "head $(cat head)"
for edition in editions/*.sh; do
	# shellcheck disable=SC1090
	[ ! -e "$edition" ] || (. "./$edition" && [ -d "$frozen" ] && echo "edition $(basename "$edition" .sh)")
done
! logout_kills_jobs || echo "logout-kills"
print_plan
answer=$(locked report all)
printf '%s\nend\n' "$answer"
while message=$(receive); do
	# The answer waits in a variable, so that a client that stops reading holds no lock.
	answer=$(locked obey) || fail "the spool stayed locked, or cannot be written"
	printf '%s\nend\n' "$answer"
done
rm -f "$stamp"
