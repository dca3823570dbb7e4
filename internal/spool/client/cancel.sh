# shellcheck disable=SC2317
# Empties a spool's queue, and lists the tasks that have left it but whose end is not on record. It works on a full disk.

cancel_all() {
	true >cancelled
	for file in queue/*; do
		[ -e "$file" ] || continue
		record=records/${file#*/} state=''
		[ ! -s "$record" ] || while read -r word _; do state=$word; done <"$record"
		[ "$state" != queued ] || echo cancelled >>"$record"
	done
	find queue -type f -exec rm -f {} +
}

# The worker takes over from runners that have died, and runs the batch's cleanup. That of version 1 inherits its lock.
start_old_worker() {
	flock -n 4 && : "$(setsid sh "$PWD/program" work </dev/null 2>/dev/null 3<&- 6<&- &)"
} 4<"$local_dir/worker"

umask 077
locked cancel_all || fail "$PWD stayed locked"
if [ "$version" != 1 ]; then
	[ ! -e program ] || sh program work
elif [ -s settings ] && [ -p "$local_dir/wake" ]; then
	locked start_old_worker || echo 1<>"$local_dir/wake"
fi
sleep 0.1
! locked has_worker || echo working
ls running
