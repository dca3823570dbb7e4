# shellcheck shell=sh disable=SC2154,SC2016,SC2034
# Runs one task on its node, and records how it ended, since Slurm soon forgets that.
# Takes: frozen, shared, results, retries, nodes, task_umask, and what the script sets for the task.

kept=$PWD index=${SLURM_ARRAY_TASK_ID:-0}
mark=$kept/marks/$index log=$kept/logs/$index
task_setup='' task_folder='' task_workdir='' task_outputs='' task_timeout='' signalled='' child='' host_dir=$kept
newline='
'

note() {
	printf 'fleet: %s\n' "$*"
}

# Sets reason if Slurm is ending the job. It says so in the log before it sends a signal.
find_reason() {
	case $(tail -c 1000000 "$log" | grep -a "\*\*\* JOB $SLURM_JOB_ID ON .* CANCELLED AT" | tail -n "+$((earlier_ends + 1))" | tail -n 1) in
	*"TIME LIMIT"*) reason=TIMEOUT ;;
	*"NODE FAILURE"*) reason=NODE_FAIL ;;
	*PREEMPTION*) reason=PREEMPTED ;;
	*REQUEUE*) reason=REQUEUED ;;
	?*) reason=CANCELLED ;;
	*) reason=${signalled:+CANCELLED} ;;
	esac
	[ -z "$reason" ] || echo "$reason" >"$mark.why" # now, since Slurm may not wait for the rest
}

make_folders() {
	task_work=${shared:-${frozen:-$HOME}} task_shares=1
	[ -n "$results" ] || return 0
	task_out=$results/$task_folder.$job_id
	[ -n "$shared" ] || task_work=$task_out.work task_shares=''
	for _earlier in "$task_out" "$task_out.work"; do
		[ ! -e "$_earlier" ] || mv "$_earlier" "$_earlier.$((attempt - 1))" || return
	done
	mkdir -p "$task_out" || return
	ln "$log" "$task_out/fleet.log" 2>/dev/null
	export FLEET_OUT="$task_out"
	copy_work
}

# The texts go by the environment, which other logins cannot read as they can a command line.
start_command() {
	eval "set -- $common_env"
	[ $# = 0 ] || export "${@?}"
	export FLEET_JOB_ID="$job_id" PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}" FLEET_HERE="$task_work/$task_workdir"
	export FLEET_TEXT="unset FLEET_TEXT; cd \"\$FLEET_HERE\" || exit
$task_setup
[ -z \"\$FLEET_CARDS\" ] || export CUDA_VISIBLE_DEVICES=\"\$FLEET_CARDS\"
$task_exports
$task_command"
	_on_node='export FLEET_CARDS=$CUDA_VISIBLE_DEVICES; exec "$(command -v bash || echo sh)" -l -c "eval \"\$FLEET_TEXT\""'
	set -- sh -c "$_on_node"
	if [ "$nodes" != 0 ]; then
		export_meeting
		set -- srun --nodes="$nodes" --ntasks="$nodes" --ntasks-per-node=1 --kill-on-bad-exit=1 --export=ALL --label sh -c "$export_rank$_on_node"
	fi
	# A background process inherits ignored signals, which a shell cannot undo.
	! env --default-signal true 2>/dev/null || set -- env --default-signal "$@"
	cd "$FLEET_HERE" && exec "$@"
}

# The script runs on the first node, which is rank 0.
export_meeting() {
	_port=$((28000 + SLURM_JOB_ID % 1000))
	while grep -qs ":$(printf %04X "$_port") " /proc/net/tcp /proc/net/tcp6; do _port=$((_port + 1)); done
	_addresses=$(scontrol show node "$SLURM_JOB_NODELIST" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p' | paste -sd ,)
	export MASTER_ADDR="${_addresses%%,*}" MASTER_PORT="$_port" NNODES="$nodes" FLEET_NNODES="$nodes" FLEET_NODE_ADDRS="$_addresses"
	export PET_MASTER_ADDR="$MASTER_ADDR" PET_MASTER_PORT="$_port" PET_NNODES="$nodes"
	FLEET_JOB_SECRET=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	export FLEET_JOB_SECRET
	# Some versions of srun do not inherit this from sbatch.
	[ -z "${SLURM_CPUS_PER_TASK-}" ] || export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"
}

export_rank='
	export NODE_RANK=$SLURM_NODEID PET_NODE_RANK=$SLURM_NODEID FLEET_NODE_RANK=$SLURM_NODEID
	export FLEET_NODE_ADDR="$(echo "$FLEET_NODE_ADDRS" | cut -d , -f "$((SLURM_NODEID + 1))")"
	export FLEET_NODE_GPUS="$(echo "$CUDA_VISIBLE_DEVICES" | tr , "\n" | grep -c "^[0-9GM]")"
	export PET_NPROC_PER_NODE="${PET_NPROC_PER_NODE:-$((FLEET_NODE_GPUS > 0 ? FLEET_NODE_GPUS : 1))}"
'

watch_time() {
	_until=$(($(date +%s) + task_timeout))
	while [ "$(date +%s)" -le "$_until" ]; do
		kill -s 0 "$child" 2>/dev/null || return
		sleep 1
	done
	note "the task has run past its time-out of $task_timeout seconds"
	: >"$mark.late"
	end_job "$job_id" 10
}

# pass_on SIGNAL gives the command what sbatch's --signal=B: sends to this script.
pass_on() {
	woken=1
	[ -z "$child" ] || kill -s "$1" "$child" 2>/dev/null
}

run_command() {
	start_command </dev/null &
	child=$!
	if [ -n "$task_timeout" ]; then watch_time & fi
	woken=1
	while [ -n "$woken" ] && [ -z "$signalled" ]; do
		woken=
		wait "$child"
		code=$?
	done
	find_reason
	if [ -n "$reason" ]; then
		# Slurm has asked every process to end, and some may be saving their work. By default it waits 30 seconds.
		{ read -r _grace <"$mark.stop"; } 2>/dev/null || _grace=20
		await_job "$job_id" "$_grace"
		wait "$child"
		_code=$?
		[ "$_code" = 127 ] || code=$_code # 127 if it was waited for already
	elif [ -e "$mark.late" ]; then
		await_job "$job_id" 10
		code=124
	else
		end_job "$job_id" 5
	fi
	child=
}

# Sets code and reason.
attempt_task() {
	code=125 reason=''
	rm -f "$mark.late"
	make_folders && run_command
	[ -n "$results" ] || return 0
	# A task is done only if its results are whole.
	(trap '' HUP INT TERM USR1 USR2 && gather_outputs) || [ "$code" != 0 ] || code=125
	tidy_work "$kept/stamps"
	[ -e "$task_out/fleet.log" ] || cp "$log" "$task_out/fleet.log"
}

run_task() {
	[ ! -e void ] && [ ! -e "$mark.stop" ] || exit 0
	# Slurm may start a job again whose task was done.
	! grep -qsx '0 [0-9]* ' "$mark.end" || exit 0
	trap 'signalled=1' TERM
	for _signal in HUP INT USR1 USR2; do
		# shellcheck disable=SC2064 # the name goes in now
		trap "pass_on $_signal" "$_signal"
	done
	rm -f "$mark.end" "$mark.why"
	eval "$(sed -n "1p;$((index + 2))p" exports)"
	earlier_ends=$(tail -c 1000000 "$log" | grep -ac "\*\*\* JOB $SLURM_JOB_ID ON .* CANCELLED AT")
	umask "$task_umask"
	while :; do
		echo "$(date +%s) $SLURM_JOB_NODELIST ${SLURM_JOB_GPUS-}" >>"$mark.run" || exit 125
		attempt=$(($(wc -l <"$mark.run")))
		[ "$attempt" = 1 ] || note "attempt $attempt"
		attempt_task
		[ "$code" = 0 ] || [ -n "$reason" ] || find_reason
		if [ "$code" = 0 ] || [ -n "$reason" ] || [ "$attempt" -gt "$retries" ]; then break; fi
	done
	echo "$code $(date +%s) $reason" >"$mark.new" && mv "$mark.new" "$mark.end"
	exit "$code"
}
