# shellcheck shell=sh disable=SC2154,SC2034,SC1090,SC1091
# A keeper: runs one task, records how it ended, and gathers its results.
# Descriptors: 5 the frozen copy's lock, 6 the keeper's own, 8 the claim.

# load HELD reads the task, whose text may use the variables that are set here.
load() {
	held=$1 entry=${1%+*} job_id=${1#*+}
	edition=editions/${entry##*-}
	frozen='' image='' as_user='' task_work=$spool/work/$job_id
	task_umask=022 timed_out='' ended=''
	[ ! -e "$edition.sh" ] || . "./$edition.sh"
	task_folder=lost task_kind='' task_shares=''
	. "./running/$held"
	task_out=$results/$task_folder.$job_id
}

note() {
	mkdir -p "$task_out" && printf 'fleet: %s\n' "$*" >>"$task_out/fleet.log"
}

make_folders() {
	if [ -z "$task_kind" ] || [ ! -d "$frozen" ]; then
		echo "the code that this task was submitted with is gone; --retry-failed runs it with today's"
		return 1
	fi
	mkdir -p "$task_out" && copy_work || return
	# Containers run as any user. The folders above these keep other logins out.
	[ "$task_kind" = process ] || { chmod 777 "$task_out" && find "$task_work" -type d -exec chmod 777 {} +; }
}

# Docker would make these as root.
make_mounts() {
	eval "set -- $task_mounts"
	for _source; do [ -e "$_source" ] || (umask "$task_umask" && mkdir -p "$_source") 2>/dev/null; done
}

start_container() {
	make_mounts
	task_arguments create_container "$container" && docker start "$container" >/dev/null
}

time_out_container() {
	mkdir "$shared_dir/stopped/$(docker container inspect --format '{{.ID}}' "$container").timed-out"
	docker stop -t 10 "$container"
}

# Docker may still start what it created, so the claim stays until that is gone.
discard_container() {
	for _attempt in 1 2 3 4 5 6 7 8 9 10; do
		_left=$(docker ps -aq -f "label=fleet.job=$job_id") && [ -z "$_left" ] && break
		docker rm -f "$_left" || sleep 1
	done
}

# Sets outcome and code from the container, and fails while that may be running.
read_container() {
	_seen=$(timeout 60 docker container inspect --format '{{.State.Status}} {{.State.ExitCode}} {{.ID}} {{.Image}}' "$container" 2>&1)
	# shellcheck disable=SC2086 # four words
	case $_seen in
	exited* | dead*) set -- $_seen ;;
	created* | *"No such"*)
		discard_container
		outcome=lost code=-
		return 0
		;;
	*) return 1 ;;
	esac
	outcome=failed code=$2 image=$4
	if [ -d "$shared_dir/stopped/$3.timed-out" ]; then
		code=124 timed_out=1
	elif [ -d "$shared_dir/stopped/$3" ]; then
		outcome=stopped
	elif [ "$code" = 0 ]; then
		outcome="done"
	fi
}

read_process() {
	outcome=lost code=-
	if read -r _code ended <"$host_dir/jobs/$job_id/exit"; then
		outcome=failed code=$_code
		[ "$code" != 0 ] || outcome="done"
	fi
	[ ! -e "$host_dir/jobs/$job_id/timed-out" ] || outcome=failed code=124
	[ ! -e "$host_dir/jobs/$job_id/stopped" ] || outcome=stopped
}

# A full disk takes no exit file, but this keeper has seen the code.
read_leader() {
	outcome=failed code=$bare_code
	[ "$code" != 0 ] || outcome="done"
}

# not_started MESSAGE lets a task wait again if only a full disk kept it from starting.
not_started() {
	case $1 in
	*[Nn]"o space left"* | *"quota exceeded"*) no_room ;;
	esac
	if find_full_disk; then outcome=queued; else note "$1"; fi
}

# Puts back a task that has not run. Call it under the spool's lock.
requeue() {
	echo queued >>"records/$entry" && mv "running/$held" "queue/$entry" || return
	rm -f "$locks/$job_id" "$locks/$job_id.over"
	[ ! -e cancelled ] || cancel "$entry"
	ensure_worker
}

# Sets outcome and code. The outcome "queued" means that nothing has run.
run_task() {
	outcome=failed code=125
	if ! said=$(umask "$task_umask" && make_folders 2>&1); then
		not_started "$said"
	elif [ "$task_kind" = process ]; then
		work_dir=$task_work/$task_workdir bare_timeout=$task_timeout
		export FLEET_OUT="$task_out"
		umask "$task_umask"
		if start_bare; then
			ln "$job_dir/log" "$task_out/fleet.log" # now, or clean could take it first
			finish_bare
			read_process
			[ "$outcome" != lost ] || read_leader
		fi
		if [ ! -s "$job_dir/started" ] && find_full_disk; then
			outcome=queued
			rm -rf "$job_dir"
		fi
		umask 077
		unset FLEET_OUT
	elif said=$("start_$task_kind" 2>&1); then
		[ -z "$task_timeout" ] || after_timeout "$task_timeout" time_out_container
		until
			outlast "$container"
			read_container
		do sleep 2; done
	else
		discard_container
		not_started "$said"
	fi
}

gather_log() {
	if [ "$task_kind" = process ]; then
		[ -e "$task_out/fleet.log" ] || cp "$host_dir/jobs/$job_id/log" "$task_out/fleet.log"
	elif docker logs "$container" >"$task_work.log" 2>&1; then
		mv -f "$task_work.log" "$task_out/fleet.log"
		[ -z "$timed_out" ] || note "the task has run past its time-out of $task_timeout seconds"
		[ -z "$(find "$task_out" "$task_work" ! -user "$login" | head -n 1)" ] ||
			docker run --rm --network none --user 0 -e NVIDIA_VISIBLE_DEVICES=void -v "$task_out:/fleet/out" -v "$task_work:/fleet/work" \
				--entrypoint chown "$image" -hR "$as_user" /fleet
	else
		rm -f "$task_work.log"
	fi
}

# Records the end, and queues a retry. It may be repeated after a crash at any point.
conclude() {
	. ./settings
	read_record "$entry"
	if [ "$state" = running ]; then
		IFS=- read -r _used _order _task _hop _edition <<-END
			$entry
		END
		_used=$((1$_used - 100)) _lines="$outcome $code $ended"
		case $outcome in failed | lost) _failed=1 ;; *) _failed= ;; esac
		if [ -n "$_failed" ] && [ ! -e cancelled ] && find_full_disk; then
			_lines="$_lines full-disk" # a client moves it to where there is room
		elif [ -n "$_failed" ] && [ "$_used" -lt "$retries" ] && [ ! -e cancelled ]; then
			_lines=$(printf '%s\nsent %s %02d-%s-%s-%s-%s %s' "$_lines" "$spool_id" $((_used + 1)) "$_order" "$_task" $((_hop + 1)) "$_edition" "$host_alias")
		fi
		printf '%s\n' "$_lines" >>"records/$entry" || return
		read_record "$entry"
	fi
	# shellcheck disable=SC2086 # three words
	set -- $facts
	# An entry with no retries used is a client's order, and that client's to deliver.
	if [ "$state $1" = "sent $spool_id" ] && [ "$2" = "${2#00-}" ] && [ ! -s "records/$2" ]; then
		ln -f "running/$held" "queue/$2" && echo queued >"records/$2"
	fi
	rm -f "running/$held" "$locks/$job_id" "$locks/$job_id.over"
	# A worker with tasks that wait was woken when the card came free.
	if [ -n "${woke-}" ] && read -r _why <waiting && [ -n "$_why" ]; then start_worker || :; else ensure_worker; fi
}

finish() {
	ended=${ended:-$(date +%s)}
	[ -d "$task_out" ] || mkdir -p "$task_out"
	gather_log
	[ "$outcome" != lost ] || note "the task was lost: its host restarted, or it was killed from outside"
	[ -z "$task_outputs$task_shares" ] || gather_outputs || [ "$outcome" != "done" ] || outcome=failed code=125
	tidy_work "$spool/$edition.stamps"
	until locked conclude; do
		[ -d "$spool" ] || return
		sleep 5
	done
}

keep() {
	gpu_indexes=$2 gpu_uuids=$3
	load "$1"
	[ ! -d "$frozen" ] || { command exec 5<>"${frozen%/*}/used" && flock -s -w 5 5; }
	# Once this is on disk, only this keeper can let the entry start again.
	bare_started=$(date +%s)
	: >untidy && echo "running $job_id $bare_started ${2:--} ${3:--}" >>"records/$entry" || exit 1
	sync "records/$entry"
	run_task
	rm -f "$claims_dir/$job_id"
	exec 8<&-
	: >"$locks/$job_id.over"
	if [ "$outcome" = queued ]; then
		rm -rf "$task_out" "$spool/work/$job_id"
		until locked requeue || [ ! -d "$spool" ]; do sleep 5; done
		return
	fi
	[ "$outcome" = "done" ] || find_full_disk # now, before tidying makes a little room
	wake_worker
	# Tasks often end together. The start of the next ones goes first.
	if read -r _why <waiting && [ -n "$_why" ]; then woke=1 && sleep 0.3; fi
	finish
}

# recover HELD takes over from a keeper that has died, once its task has ended too.
recover() {
	: >>"$locks/${1#*+}"
	exec 6<"$locks/${1#*+}"
	flock -n 6 || return
	[ -e "running/$1" ] || {
		rm -f "$locks/${1#*+}"
		return
	}
	load "$1"
	read_record "$entry"
	case $state in
	queued) locked mv "running/$held" "queue/$entry" && rm -f "$locks/$job_id" ;;
	running)
		! claim_is_live "$claims_dir/$job_id" || return
		if [ "$task_kind" = container ] || [ "$task_kind" = service ]; then
			read_container
		else
			end_job "$job_id" 0 && read_process
		fi && finish
		;;
	*) locked conclude ;;
	esac
}

trap '' HUP PIPE
umask 077
enter_spool || exit 1
. ./settings
case $role in
work) work ;;
keep) keep "$role_entry" "$role_indexes" "$role_uuids" ;;
esac
