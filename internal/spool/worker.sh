# shellcheck shell=sh disable=SC2154,SC2034,SC1090,SC1091
# The worker: waits for cards, gives each task a keeper, and ends when the spool is empty.
# Descriptors: 5 the pipe that wakes it, 8 a claim, 9 the launch lock.

# Sets next to the first entry that waits. Call it under the spool's lock.
find_next() {
	for _round in cached fresh; do
		for next in $upcoming; do
			upcoming=${upcoming#*"$next"}
			[ -e "queue/$next" ] || continue
			read_record "$next"
			[ "$state" != queued ] || return 0
			rm -f "queue/$next" # left by a delivery or a move that was cut short
		done
		# shellcheck disable=SC2012 # plain names
		[ "$_round" = fresh ] || upcoming=$(ls queue | head -n 100)
	done
	return 1
}

# take INDEXES UUIDS claims these cards for the next entry, and starts its keeper.
take() {
	find_next || return
	[ -n "$ids" ] || ids=$(od -An -v -N600 -tx1 /dev/urandom | tr -d ' \n' | sed 's/.\{12\}/& /g')
	[ -n "$ids" ] || return
	job_id=${ids%% *} ids=${ids#* }
	read -r _ job_name <"queue/$next"
	hold_claim "$job_id" "$owner" "$job_name" "$2" && : >"$locks/$job_id" && {
		flock -n 6 && mv "queue/$next" "running/$next+$job_id" && {
			setsid sh "$spool/program" keep "$next+$job_id" "$1" "$2" "$resets" 3<&- 4<&- 5<&- 9<&- &
		}
	} 6<"$locks/$job_id"
	_taken=$?
	exec 8<&-
	return "$_taken"
}

# Sets places to "INDEXES:UUIDS" for each task that the free cards have room for.
find_places() {
	places='' _indexes='' _uuids='' _have=0 _round=0
	while [ $((_round += 1)) -le "$per_gpu" ]; do
		for _card in $cards; do
			case $verdicts in *" $_card free "*) ;; *) continue ;; esac
			_index=${verdicts%" $_card free "*} _sharers=${verdicts#*" $_card free "}
			[ "${_sharers%%[!0-9]*}" -lt "$_round" ] || continue
			_indexes=$_indexes,${_index##* } _uuids=$_uuids,$_card
			[ $((_have += 1)) -lt "$gpus" ] || places="$places ${_indexes#,}:${_uuids#,}" _indexes='' _uuids='' _have=0
		done
	done
}

take_places() {
	for place in $places; do
		if [ "$room" -le 0 ] || ! take "${place%:*}" "${place#*:}"; then break; fi
		room=$((room - 1)) at_work=1
	done
}

fill_cards() {
	flock -w 1 9 || {
		why="another client holds the launch lock" pause=0.2
		return 0
	}
	live_jobs=$busy_jobs
	[ "$per_gpu" -gt 1 ] || busy_jobs=
	# shellcheck disable=SC2086 # ids are words
	verdicts=$(judge_cards $busy_jobs) || pause=30 # hung calls of nvidia-smi pile up
	find_places
	[ -z "$places" ] || locked take_places
} 9<"$shared_dir/launch"

# Starts what there is room for, and sets why to the reason that the rest waits.
dispatch() {
	room=$most busy_jobs=''
	for held in running/*; do
		if [ -e "$held" ] && [ ! -e "$locks/${held#*+}.over" ]; then room=$((room - 1)) busy_jobs="$busy_jobs ${held#*+}"; fi
	done
	if find_full_disk; then
		why="a disk is full"
		return
	fi
	# The batch's own load must not keep it from the host.
	if [ -z "$at_work$busy_jobs" ] && why=$(overloaded "$cpu_limit" "$memory_limit"); then return; fi
	at_work=${busy_jobs:+1} why="no free GPU"
	if [ "$gpus" = 0 ]; then
		while [ "$room" -gt 0 ] && locked take "" ""; do room=$((room - 1)) at_work=1; done
	elif [ "$room" -gt 0 ] && make_shared_dir; then
		fill_cards
	fi
	[ "$room" -gt 0 ] || [ "$most" = 0 ] || why=full
}

has_waiting() {
	for _entry in $upcoming; do
		[ ! -e "queue/$_entry" ] || return 0
	done
	! is_empty queue
}

clean_up() {
	[ -z "$cleanup" ] || said=$(cd && timeout -k 10 3600 sh -c "$cleanup" 2>&1 4<&- 5<&- 7<&-) ||
		printf 'cleanup failed with exit code %s: %s\n' "$?" "$(printf '%s\n' "$said" | tail -n 1)" >trouble
	rm -f untidy
}

leave() {
	is_empty queue && is_empty running && [ ! -e untidy ] && flock -u 4
}

# It costs a program for each task that runs, so it is not for every turn.
recover_all() {
	checked=$uptime
	for held in running/*; do
		[ ! -e "$held" ] || (recover "${held#*/}") 4<&- 5<&-
	done
}

work() {
	exec >/dev/null 5<>"$locks/wake" 7<"$shared_dir"
	flock -s -w 5 7
	upcoming='' ids='' at_work='' touched=0 checked=0 resets=''
	! can_reset_signals || resets=1
	rm -f trouble
	while [ -e "$spool/settings" ]; do
		. ./settings
		pause=2 why=
		IFS=. read -r uptime _ </proc/uptime
		if [ $((uptime - checked)) -ge 2 ] || [ "$checked" = 0 ]; then recover_all; fi
		if has_waiting; then
			dispatch
			has_waiting || why=
		fi
		echo "$why" >waiting
		if [ -z "$why" ] && is_empty running; then
			[ ! -e untidy ] || clean_up
			locked leave && return
		fi
		# The times of these keep cleaners of /var/tmp away.
		[ $((touched += 1)) -lt 1000 ] || { touched=0 && touch -c "$locks" "$locks"/*; }
		timeout "$pause" dd bs=4096 count=1 <&5 4<&-
	done
}
