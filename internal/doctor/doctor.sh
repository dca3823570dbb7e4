# shellcheck shell=sh disable=SC2154
# Prints facts about one layer, and leaves nothing behind. Takes: layer, timeout_seconds
# (in seconds) and, for the disk, docker_dir.

about_docker() {
	command -v docker >/dev/null || {
		echo "state absent"
		return
	}
	# Some versions of "docker info" succeed without a daemon.
	output=$(docker version --format 'version {{.Server.Version}}' 2>&1) || {
		docker_trouble "$output"
		return
	}
	printf '%s\n' "$output" "state ok"
	docker info --format 'root {{.DockerRootDir}}{{range $name, $_ := .Runtimes}}{{println}}runtime {{$name}}{{end}}' 2>/dev/null
}

about_compose() {
	version=$(docker compose version --short 2>/dev/null) && [ -n "$version" ] && echo "version $version" && return
	command -v docker-compose >/dev/null || return
	if output=$(docker-compose version --short 2>&1); then fact=version; else fact=trouble; fi
	echo "$fact $(printf '%s\n' "$output" | tail -n 1)"
}

about_driver() {
	for card in /proc/driver/nvidia/gpus/* /dev/nvidia[0-9]*; do
		[ ! -e "$card" ] || echo "card $card"
	done
	for device in /sys/bus/pci/devices/*; do
		{ read -r vendor <"$device/vendor" && read -r class <"$device/class"; } 2>/dev/null || continue
		case $vendor:$class in 0x10de:0x03*) echo "pci $device" ;; esac
	done
	for hook in nvidia-container-runtime-hook nvidia-container-toolkit nvidia-cdi-hook; do
		! command -v "$hook" >/dev/null || echo "hook $hook"
	done
	command -v nvidia-smi >/dev/null || return
	output=$(timeout -s KILL "$timeout_seconds" nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>&1)
	echo "exit $?"
	printf '%s\n' "$output" | sed 's/^/output /'
}

# Prints a folder, or the nearest one above it that exists.
nearest() {
	while [ ! -e "$1" ] && [ -n "${1%/*}" ] && [ "${1%/*}" != "$1" ]; do set -- "${1%/*}"; done
	[ -e "$1" ] && echo "$1" || echo /
}

# Only a real file shows a quota, or a file system without locks.
try_writing() (
	trial=$(mktemp "$1/.fleet-doctor.XXXXXX") || exit
	trap 'rm -f "$trial"' EXIT
	trap 'exit 1' HUP TERM
	echo trial | cat >"$trial" && flock -n "$trial" true
)

report_writing() {
	output=$(try_writing "$1" 2>&1) || echo "unwritable $1: ${output##*: }"
}

about_claims() {
	for tool in flock setsid timeout; do
		command -v "$tool" >/dev/null || echo "missing $tool"
	done
	output=$(shared_dir_is_sound 2>&1) || echo "unsound $output"
	report_writing "$(nearest "$claims_dir")"
}

about_disk() {
	dir=$(nearest "$host_dir")
	report_writing "$dir"
	for dir in "$dir" ${docker_dir:+"$(nearest "$docker_dir")"}; do
		echo "free $(df -Pk "$dir" 2>/dev/null | awk 'NR == 2 { print $(NF - 2) }') $dir"
	done
}

"about_$layer" || :
