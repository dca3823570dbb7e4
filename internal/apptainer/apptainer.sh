# What a host and a cluster's node do around a call of Apptainer.

# Sets apptainer to the program, and fails if there is none.
# shellcheck disable=SC2034 # its callers read it
find_apptainer() { apptainer=$(command -v apptainer || command -v singularity); }

# A cluster may have it only as a module.
load_apptainer() { find_apptainer || { { module load apptainer || module load singularity; } >/dev/null 2>&1 && find_apptainer; }; }

# find_scratch ID sets scratch_dir to the folder that has a job's home and /tmp.
find_scratch() { scratch_dir=${TMPDIR:-/var/tmp}/fleet-job-$1; }

# open_scratch ID makes that folder. Apptainer takes no HOME from outside, so a script among the image's sets it.
# shellcheck disable=SC2016 # the container expands it
open_scratch() {
	find_scratch "$1" && { [ -O "$scratch_dir" ] && [ ! -L "$scratch_dir" ] || mkdir -m 700 "$scratch_dir"; } &&
		mkdir -p "$scratch_dir/home" "$scratch_dir/tmp" "$scratch_dir/var_tmp" && echo 'export HOME="$FLEET_HOME"' >"$scratch_dir/home.sh"
}

# close_scratch ID RESULTS removes it. What the job has left in its home, but for dot files, may be results, and goes to those.
close_scratch() {
	find_scratch "$1" && [ -O "$scratch_dir" ] && [ ! -L "$scratch_dir" ] || return 0
	for _file in "$scratch_dir"/home/*; do
		[ -z "$(find "$_file" -type f -size +0 2>/dev/null | head -n 1)" ] || { mkdir -p "${2:?}/home" && cp -RPpf "$_file" "$2/home/"; } || return
	done
	rm -rf "$scratch_dir" 2>/dev/null || { chmod -R u+rwx "$scratch_dir" && rm -rf "$scratch_dir"; }
}
