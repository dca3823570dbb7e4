# Runs a job's image with Apptainer, in the job's login shell on each of its nodes. It follows Apptainer's library.

# pass_variables gives the container those of Slurm's and fleet's variables that only the node knows.
pass_variables() {
	for _name in $(env | sed -n 's/^\([A-Z_0-9]*\)=.*/\1/p'); do
		case $_name in
		FLEET_OUT | FLEET_CHECKPOINT | FLEET_AFTER | FLEET_HERE | FLEET_CARDS) ;;
		FLEET_* | SLURM_* | PET_* | MASTER_ADDR | MASTER_PORT | NNODES | NODE_RANK | *_VISIBLE_DEVICES | GPU_DEVICE_ORDINAL)
			eval "export APPTAINERENV_$_name=\"\${APPTAINERENV_$_name-\$$_name}\""
			eval "export SINGULARITYENV_$_name=\"\$APPTAINERENV_$_name\""
			;;
		esac
	done
}

# run_in_image RESULTS VERB ARGUMENT... ends the shell.
run_in_image() {
	_results=$1 _verb=$2
	shift 2
	load_apptainer || { echo "fleet: the node has no Apptainer" >&2 && exit 125; }
	open_scratch "$FLEET_JOB_ID" || exit 125
	pass_variables
	if [ -n "$SLURM_STEP_GPUS$SLURM_JOB_GPUS" ]; then
		[ ! -e /dev/nvidiactl ] || set -- --nv "$@"
		[ ! -e /dev/kfd ] || set -- --rocm "$@"
	else
		export APPTAINERENV_CUDA_VISIBLE_DEVICES='' SINGULARITYENV_CUDA_VISIBLE_DEVICES=''
	fi
	set -- "$apptainer" --quiet "$_verb" "$@"
	# A background process inherits ignored signals, which a shell cannot undo.
	! env --default-signal true 2>/dev/null || set -- env --default-signal "$@"
	# Slurm sends SIGTERM to every process, and the others only to this one.
	trap '_woken=1' TERM
	for _signal in HUP INT USR1 USR2; do
		# shellcheck disable=SC2064
		trap "_woken=1; kill -s $_signal \$_container 2>/dev/null" "$_signal"
	done
	"$@" &
	_container=$! _woken=1
	while [ -n "$_woken" ]; do
		_woken=
		wait "$_container"
		_code=$?
	done
	close_scratch "$FLEET_JOB_ID" "$_results"
	exit "$_code"
}
