# Defines "probe", which prints all that decides whether a card is free.
# Takes: containers (inspect, exec or none), launching, brief, ports.

# Pipes keep only short writes whole.
# shellcheck disable=SC2016 # it is awk
tag_lines='
	{
		for (; length($0) > 3000; $0 = substr($0, 3001)) { print tag "+" substr($0, 1, 3000); fflush() }
		print tag " " $0; fflush()
	}
	END { print tag "." }'

# Runs a function and marks its lines with a tag, so that several can run side by
# side and a hung one spoils no other.
section() {
	"read_$1" 2>&1 | awk -v tag="$1" "$tag_lines"
}

read_driver() {
	# shellcheck disable=SC2012 # the driver names them
	ls -d /dev/nvidia* | sed 's/^/node: /'
	awk 'FNR == 1 { split(FILENAME, folders, "/"); print "card:", folders[6] } { print }' /proc/driver/nvidia/gpus/*/information
} 2>/dev/null

# Prints nvidia-smi's answer, then "ok" if it speaks for all cards, or "ok BUS"
# for each card that still answers when a lost one fails the whole call.
query() {
	answer=$(nvidia-smi "$1" --format=csv,noheader,nounits 2>&1)
	case $?:$answer in
	0:* | 14:*) printf '%s\nok\n' "$answer" ;;
	*"not a valid field"*) printf '%s\n' "$answer" && return 1 ;;
	*"device handle"* | *"GPU is lost"*)
		printf '%s\n' "$answer"
		for card in /proc/driver/nvidia/gpus/*; do
			answer=$(nvidia-smi -i "${card##*/}" "$1" --format=csv,noheader,nounits 2>&1) &&
				printf '%s\nok %s\n' "$answer" "${card##*/}"
		done
		;;
	*) printf '%s\n' "$answer" ;;
	esac
	return 0
}

read_cards() {
	command -v nvidia-smi >/dev/null || {
		echo absent
		return
	}
	# One field that an older driver does not know fails the whole query.
	for newer in 'mig.mode.current,gpu_recovery_action,' 'mig.mode.current,' ''; do
		fields=index,uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,compute_mode,pstate,driver_version,${newer}name
		echo "fields $fields"
		query "--query-gpu=$fields" && break
	done
}

# Launchers such as torchrun give each worker a session of its own, so those of the ancestors count too.
# shellcheck disable=SC2016 # it is awk
print_sessions='
	{
		sessions = ""
		for (file = $0 "/stat"; (getline line <file) > 0 && length(sessions) < 500; file = "/proc/" field[2] "/stat") {
			close(file); sub(/.*\) /, "", line); split(line, field, " "); sessions = sessions " " field[4]
		}
		if (sessions != "") print "sessions " $0 sessions
	}'

# shellcheck disable=SC2046 # paths without spaces
read_processes() {
	command -v nvidia-smi >/dev/null || return
	rows=$(query --query-compute-apps=gpu_uuid,pid,used_memory,process_name)
	printf '%s\n' "$rows"
	set -- $(printf '%s\n' "$rows" | awk -F ', ' '$2 ~ /^[0-9]+$/ { print "/proc/" $2 }')
	[ $# -gt 0 ] || return
	timeout 3 stat -c 'user %n %U' "$@" 2>/dev/null
	grep -sHoE '[0-9a-f]{64}' $(printf '%s/cgroup ' "$@") | sed 's/^/cgroup /'
	printf '%s\n' "$@" | awk "$print_sessions"
	timeout 3 grep -saHoE 'FLEET_JOB_ID=[0-9a-z]+' $(printf '%s/environ ' "$@") | sed 's/^/job /'
}

print_cpu() {
	read -r reading </proc/stat && read -r own </proc/self/stat && printf 'host %s\nhost own %s\n' "$reading" "${own##*) }"
}

print_memory() { awk '/^Mem(Total|Available):/ { print "host", $1, $2 }' /proc/meminfo; }

probe() {
	read -r boot </proc/sys/kernel/random/boot_id
	printf 'host login %s\nhost machine %s\n' "$login" "$host_name $boot"
	[ -n "$launching$brief" ] || { print_cpu && print_memory; }
	# A job moves from its claim to Docker, so only this order cannot miss it.
	section claims
	for name in docker cards processes driver; do section "$name" & done
	if [ -e /etc/fleet.toml ]; then section rules & fi
	set -- "${admin_dir:-$shared_dir}"/tickets/*
	if [ -z "$brief" ] && { [ $# -gt 1 ] || [ -e "$1" ]; }; then section queue & fi
	date '+host time %s'
	[ -z "$ports" ] || cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print "host listening", $2; fflush() }'
	if [ -n "$launching$brief" ]; then
		wait
	else
		sweep_stages &
		sleep 0.1
		print_cpu
		wait
		print_cpu
	fi
	echo host.
} </dev/null
