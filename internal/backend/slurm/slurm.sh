# shellcheck disable=SC2016,SC2034
# What every script on a login node needs.

bad_ends='CANCELLED|FAILED|TIMEOUT|NODE_FAIL|PREEMPTED|OUT_OF_MEMORY|BOOT_FAIL|DEADLINE'

# slurm COMMAND... runs one of Slurm's commands, which some sites put only on a login shell's PATH.
slurm() {
	if command -v squeue >/dev/null; then
		timeout -k 5 120 "$@"
	else
		timeout -k 5 120 bash -l -c 'exec "$@" >&3 2>&4' bash "$@" 3>&1 4>&2 >/dev/null 2>&1
	fi </dev/null
}

# ask_squeue FLAG... leaves out the user's own SQUEUE_ variables: they could hide jobs, which would pass for lost.
ask_squeue() {
	slurm env -u SQUEUE_PARTITION -u SQUEUE_ACCOUNT -u SQUEUE_QOS -u SQUEUE_NAMES -u SQUEUE_LICENSES -u SQUEUE_USERS -u SQUEUE_FORMAT \
		-u SQUEUE_FORMAT2 -u SQUEUE_PRIORITY -u SQUEUE_ARRAY_UNIQUE SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 squeue --noheader --all "$@"
}

# Prints ARRAY|INDEX|STATE|NODES|REASON|FOLDER for each job of the login, also those that ended lately.
print_queue() { ask_squeue --array --states=all --user="$(id -u)" --format='%F|%K|%T|%N|%r|%Z'; }
