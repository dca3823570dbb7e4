# shellcheck shell=sh disable=SC2154,SC2034
# What every script on a spool needs; docs/batch.md describes the folder.
# Takes: spool_path, below the projects folder.
# Descriptors: 3 the spool's lock, 4 the worker's.

spool=$host_dir/projects/$spool_path

# Makes the spool the working directory. Its locks lie on local disk.
enter_spool() {
	cd -P "$spool" && read -r version spool_id <id || return
	[ "$version" = 1 ] || fail "$spool was made by a later fleet"
	spool=$PWD
	results=${spool%/*/*}/outputs/batch-${spool##*/} locks=$shared_dir/spools/$spool_id
	[ -p "$locks/wake" ] || {
		make_shared_dir && (umask 0 && mkdir -p "$shared_dir/spools") &&
			(umask 077 && mkdir -p "$locks/spool" "$locks/worker" && mkfifo "$locks/wake" 2>/dev/null)
	}
	# shellcheck disable=SC3067 # every sh on Linux has -O
	if [ -L "$locks" ] || [ ! -O "$locks" ] || [ ! -p "$locks/wake" ]; then fail "cannot make $locks"; fi
}

locked() {
	flock -w 50 3 && "$@"
} 3<"$locks/spool"

# is_full FOLDER MARK tries a small write. It runs for every turn and report, so it starts no program while all is well.
is_full() {
	printf '%16384s' '' >"$1/room" || true >"$2"
	true >"$1/room"
	[ -e "$2" ] || return
	# The few blocks that tasks give back as they leave do not count as room.
	[ "$(($(stat -f -c '%a * %S' "$1")))" -lt 4000000 ] || ! printf '%16384s' '' >"$1/room" || {
		rm -f "$2" "$1/room"
		return 1
	}
} 2>/dev/null

# no_room makes the spool's disk count as full for 15 seconds, after a larger write has failed.
no_room() {
	touch "$locks/no-room"
}

# find_full_disk sets full_disk to a folder that tasks need and that has no room, or fails.
find_full_disk() {
	full_disk=$shared_dir
	! is_full "$locks" "$locks/shared-full" || return 0
	full_disk=$remote_dir
	! is_full "$spool" "$locks/spool-full" || return 0
	[ -e "$locks/no-room" ] && [ $(($(date +%s) - $(stat -c %Y "$locks/no-room"))) -lt 15 ]
}

is_empty() {
	set -- "$1"/*
	[ ! -e "$1" ] && [ $# = 1 ]
}

# read_record ENTRY sets state and facts from the last line of its record.
read_record() {
	state='' facts=''
	[ -s "records/$1" ] || return 0
	while read -r _state _facts; do state=$_state facts=$_facts; done <"records/$1"
}

# Fails if there is one. Call it under the spool's lock, which is also what a worker decides to end under.
# The substitution lasts until the worker has left this session and closed stdout.
start_worker() {
	flock -n 4 && : "$(setsid sh "$spool/program" work </dev/null 2>/dev/null 3<&- 5<&- 6<&- 7<&- 8<&- 9<&- &)"
} 4<"$locks/worker"

ensure_worker() {
	start_worker || wake_worker
}

wake_worker() {
	echo 1<>"$locks/wake"
}

# cancel ENTRY... takes those that wait off the queue. Call it under the spool's lock.
cancel() {
	for _entry; do
		read_record "$_entry"
		[ "$state" != queued ] || [ ! -e "queue/$_entry" ] || echo cancelled >>"records/$_entry"
		printf 'queue/%s\0' "$_entry"
	done | xargs -0 rm -f
}

cancel_all() {
	: >cancelled
	# shellcheck disable=SC2046 # names without spaces
	cancel $(ls queue)
	[ ! -s settings ] || ensure_worker
}
