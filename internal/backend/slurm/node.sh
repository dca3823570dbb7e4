# shellcheck disable=SC2016,SC2034,SC2046,SC2064,SC2086
# Runs one task on its node, and records how it ended, since Slurm soon forgets that.
# Takes: image_library, code_dir, own_copy, data_names, patch, shared, results, retries, nodes, task_grace, task_umask,
# and what the script and the file "exports" set for the task.

index=${SLURM_ARRAY_TASK_ID:-0}
mark=$PWD/marks/$index log=$PWD/logs/$index scratch=$PWD/logs/$index.scratch projects=${PWD%/*/*/*/*/*}
task_setup='' task_project='' task_folder='' task_workdir='' task_outputs='' task_timeout='' signalled='' child=''
newline='
'

note() { printf 'fleet: %s\n' "$*"; }

# end_job SIGNAL SECONDS
end_job() { end_family "$1" "$2" processes_of_job "$job_id"; }

# Slurm says in the log why it ends the job, before it sends a signal.
slurm_messages() { tail -c 1000000 "$log" | grep -aE "\*\*\* JOB $SLURM_JOB_ID ON .* CANCELLED AT|error: .*[Ee]xceeded .*memory limit"; }

# Counts the processes of the job's cgroup that the kernel has killed for memory.
oom_kills() {
	sed -n 's,^0::\(.*\),/sys/fs/cgroup\1/memory.events,p; s,^[0-9]*:memory:\(.*\),/sys/fs/cgroup/memory\1/memory.oom_control,p' /proc/self/cgroup |
		xargs grep -sh '^oom_kill '
}

# Sets reason if Slurm is ending the job.
find_reason() {
	case $(slurm_messages | tail -n "+$((earlier_messages + 1))") in
	*"memory limit"*) reason=OUT_OF_MEMORY ;;
	*"TIME LIMIT"*) reason=TIMEOUT ;;
	*"NODE FAILURE"*) reason=NODE_FAIL ;;
	*PREEMPTION*) reason=PREEMPTED ;;
	*REQUEUE*) reason=REQUEUED ;;
	?*) reason=CANCELLED ;;
	*) reason=${signalled:+CANCELLED} ;;
	esac
	[ -z "$reason" ] || echo "$reason" >"$mark.why" # now, since Slurm may not wait for the rest
}

# The texts go by a file: other logins can read a command line, and one variable holds only 128 kB.
start_command() {
	eval "set -- $common_env $task_env"
	[ $# = 0 ] || export "${@?}"
	# The job before this one has removed its folder if that was empty.
	[ -z "${FLEET_AFTER-}" ] || mkdir -p "$FLEET_AFTER"
	[ -z "$image_library" ] || export task_work task_out projects host_dir="${projects%/*}"
	find_port 20000 8000
	export FLEET_PORT="$_port" FLEET_JOB_ID="$job_id" PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}" FLEET_HERE="$task_work/$task_workdir" FLEET_TEXT="$scratch/command"
	printf '%s\n' 'unset FLEET_TEXT; cd "$FLEET_HERE" || exit' "$image_library" "$task_setup" "$task_project" '[ -z "$FLEET_CARDS" ] || export CUDA_VISIBLE_DEVICES="$FLEET_CARDS"' \
		"$task_exports" "$task_command" >"$FLEET_TEXT" || exit 125
	_on_node='export FLEET_CARDS=$CUDA_VISIBLE_DEVICES; exec "$(command -v bash || echo sh)" -l -c "eval \"\$(cat \"\$FLEET_TEXT\" || echo exit 125)\""'
	set -- sh -c "$export_cards$_on_node"
	if [ "$nodes" != 0 ]; then
		export_master
		set -- srun --nodes="$nodes" --ntasks="$nodes" --ntasks-per-node=1 --kill-on-bad-exit=1 --export=ALL --label sh -c "$export_rank$export_cards$_on_node"
	fi
	# A background process inherits ignored signals, which a shell cannot undo.
	! env --default-signal true 2>/dev/null || set -- env --default-signal "$@"
	cd "$FLEET_HERE" && exec "$@"
}

# find_port FIRST COUNT sets _port to a free one. The job's id keeps it apart from those that do not listen yet.
find_port() {
	_port=$(($1 + SLURM_JOB_ID % $2))
	while grep -qs ":$(printf %04X "$_port") " /proc/net/tcp /proc/net/tcp6; do _port=$((_port + 1)); done
}

# The script runs on the first node, which is rank 0.
export_master() {
	find_port 28000 1000
	_addresses=$(scontrol show node "$SLURM_JOB_NODELIST" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p' | paste -sd ,)
	_secret=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	export MASTER_ADDR="${_addresses%%,*}" MASTER_PORT="$_port" NNODES="$nodes" FLEET_NNODES="$nodes" FLEET_NODE_ADDRS="$_addresses"
	export PET_MASTER_ADDR="$MASTER_ADDR" PET_MASTER_PORT="$_port" PET_NNODES="$nodes" FLEET_JOB_SECRET="$_secret"
	# Some versions of srun do not inherit this from sbatch.
	[ -z "${SLURM_CPUS_PER_TASK-}" ] || export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"
}

export_rank='export NODE_RANK=$SLURM_NODEID PET_NODE_RANK=$SLURM_NODEID FLEET_NODE_RANK=$SLURM_NODEID
	export FLEET_NODE_ADDR="$(echo "$FLEET_NODE_ADDRS" | cut -d , -f "$((SLURM_NODEID + 1))")"
	export FLEET_NODE_GPUS="$(echo "$CUDA_VISIBLE_DEVICES" | tr , "\n" | grep -c "^[0-9GM]")"
	export PET_NPROC_PER_NODE="${PET_NPROC_PER_NODE:-$((FLEET_NODE_GPUS > 0 ? FLEET_NODE_GPUS : 1))}"; '

# The indexes are those of nvidia-smi inside the job, where a cgroup may hide the other cards.
export_cards='export FLEET_GPUS="$([ -z "$SLURM_STEP_GPUS$SLURM_JOB_GPUS" ] || echo "$CUDA_VISIBLE_DEVICES" | grep -x "[0-9,]*")"
	export FLEET_GPU_UUIDS="$([ -z "$FLEET_GPUS" ] || timeout -k 1 10 nvidia-smi -i "$FLEET_GPUS" --query-gpu=uuid --format=csv,noheader 2>&1 |
		grep ^GPU- | paste -sd ,)"; '

watch_time() {
	_until=$(($(date +%s) + task_timeout))
	while [ "$(date +%s)" -le "$_until" ]; do kill -s 0 "$child" 2>/dev/null && sleep 1 || return; done
	note "the task has run past its time-out of $task_timeout seconds"
	: >"$mark.late"
	end_job TERM "$task_grace"
}

# Slurm does not requeue a job that it has ended at its time limit, so a piece ends in time to save its work before that.
fit_timeout() {
	_left=$(timeout 60 squeue --noheader --jobs="$SLURM_JOB_ID" --format=%L 2>/dev/null |
		awk -F '[-:]' '/^[0-9][0-9:-]*$/ && NF > 1 { print $NF + 60 * $(NF - 1) + (NF > 2 ? 3600 * $(NF - 2) : 0) + (NF > 3 ? 86400 * $1 : 0); exit }')
	[ -n "$_left" ] || return 0
	_left=$((_left - (task_grace + 30 < _left / 2 ? task_grace + 30 : _left / 2)))
	[ -n "$task_timeout" ] && [ "$task_timeout" -le "$_left" ] || task_timeout=$_left
}

# Sets code and reason.
run_command() {
	_oom_kills=$(oom_kills)
	start_command </dev/null &
	child=$! woken=1
	if [ -n "$task_timeout" ]; then watch_time & fi
	while [ -n "$woken" ] && [ -z "$signalled" ]; do
		woken=
		wait "$child"
		code=$?
	done
	find_reason
	if [ -n "$reason" ]; then
		# Slurm has asked every process to end, and some may be saving their work. By default it waits 30 seconds.
		end_job 0 "$(cat "$mark.stop" 2>/dev/null || echo 20)"
		wait "$child"
		_code=$?
		[ "$_code" = 127 ] || code=$_code # 127 if it was waited for already
	elif [ -e "$mark.late" ]; then
		end_job 0 "$task_grace"
		code=124
	else
		[ "$code" != 137 ] || [ "$(oom_kills)" = "$_oom_kills" ] || echo OUT_OF_MEMORY >"$mark.why"
		end_job TERM 5
	fi
	child=
}

attempt_task() {
	code=125 reason=''
	rm -f "$mark.late" "$mark.why"
	eval "mkdir -p \"\$scratch\" $task_own" && make_folders && run_command
	[ -n "$results" ] || return 0
	# A task is done only if its results are whole.
	(trap '' HUP INT TERM USR1 USR2 && gather_outputs) || [ "$code" != 0 ] || code=125
	tidy_work
	[ -e "$task_out/fleet.log" ] || cp "$log" "$task_out/fleet.log"
}

run_task() {
	# Slurm may start a job again whose task was done.
	! grep -qsx '0 [0-9]* ' "$mark.end" || exit 0
	# This is no success, or the jobs that come after it would start.
	if [ -e void ] || [ -e "$mark.stop" ]; then exit 1; fi
	trap 'signalled=1' TERM
	# The command gets what sbatch's --signal=B: sends to this script.
	for _signal in HUP INT USR1 USR2; do trap "woken=1; kill -s $_signal \$child 2>/dev/null" "$_signal"; done
	rm -f "$mark.end"
	eval "$(sed -n "1p;$((index + 2))p" exports)"
	earlier_messages=$(slurm_messages | wc -l)
	umask "$task_umask"
	while :; do
		echo "$(date +%s) $SLURM_JOB_NODELIST ${SLURM_JOB_GPUS-}" >>"$mark.run" || exit 125
		attempt=$(($(wc -l <"$mark.run")))
		[ "$attempt" = 1 ] || note "attempt $attempt"
		[ -n "$results" ] || [ "$retries" = 0 ] || fit_timeout
		record_start
		attempt_task
		[ "$code" = 0 ] || [ -n "$reason" ] || find_reason
		record_end
		if [ "$code" = 0 ] || [ -n "$reason" ] || [ "$attempt" -gt "$retries" ]; then break; fi
		if [ -e "$mark.stop" ]; then reason=CANCELLED && break; fi
		[ -n "$results" ] || ! scontrol requeue "$SLURM_JOB_ID" || exit "$code" # a run waits for its next turn, unless Slurm refuses
	done
	eval "rmdir $task_own" 2>/dev/null # fails for a folder that the job has written to
	# A run's own copy of the code is tidied only once the mark keeps Slurm from starting it again.
	echo "$code $(date +%s) $reason" >"$mark.new" && mv "$mark.new" "$mark.end" &&
		[ "$code$reason" = 0 ] && [ -n "$own_copy" ] && task_work=$own_copy && tidy_work
	[ -n "$reason" ] || rm -rf "$scratch"
	exit "$code"
}
