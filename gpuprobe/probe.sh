# shellcheck shell=sh disable=SC2154
# Defines "probe", which prints all that decides whether a card is free.
# Takes: containers (inspect or exec), launching, live_jobs.
# It is run often and on many hosts, so it starts no program for what sh can do.

newline='
'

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

has_no_claims() {
	shared_dir_is_sound 2>/dev/null && set -- "$claims_dir"/* && [ "$*" = "$claims_dir/*" ] && [ ! -e "$1" ]
}

read_claims() {
	shared_dir_is_sound || return
	for claim in "$claims_dir"/*; do
		if [ ! -f "$claim" ] || [ -L "$claim" ]; then continue; fi
		# shellcheck disable=SC3067 # every sh on Linux has -O
		if case "$live_jobs " in *" ${claim##*/} "*) [ -O "$claim" ] ;; *) false ;; esac; then
			{ echo claim && while read -r line; do printf ' %s\n' "$line"; done; } <"$claim"
		elif claim_is_live "$claim"; then
			text=$(head -c 8192 "$claim") && printf 'claim\n%s\n' "$(printf '%s\n' "$text" | sed 's/^/ /')"
		elif [ -n "$launching" ]; then
			rm -f "$claim"
		fi 2>/dev/null
	done
	echo ok
}

read_driver() {
	for node in /dev/nvidia[0-9]*; do
		[ ! -e "$node" ] || echo "node: $node"
	done
	for file in /proc/driver/nvidia/gpus/*/information; do
		[ -e "$file" ] || continue
		bus=${file%/*}
		text="card: ${bus##*/}"
		while IFS= read -r line || [ -n "$line" ]; do text=$text$newline$line; done <"$file"
		printf '%s\n' "$text"
	done
}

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
		fields=index,uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,compute_mode,pstate,${newer}name
		echo "fields $fields"
		query "--query-gpu=$fields" && break
	done
}

read_processes() {
	command -v nvidia-smi >/dev/null || return
	rows=$(query --query-compute-apps=gpu_uuid,pid,used_memory,process_name)
	printf '%s\n' "$rows"
	[ "$rows" != "${newline}ok" ] || return
	# shellcheck disable=SC2046 # paths without spaces
	set -- $(printf '%s\n' "$rows" | awk -F ', ' '$2 ~ /^[0-9]+$/ { print "/proc/" $2 }')
	[ $# -gt 0 ] || return
	timeout 3 stat -c 'user %n %U' "$@" 2>/dev/null
	for process; do
		shift
		set -- "$@" "$process/cgroup"
	done
	grep -sHoE '[0-9a-f]{64}' "$@" | sed 's/^/cgroup /'
	[ -n "${live_jobs# }" ] || return
	for process; do
		shift
		set -- "$@" "${process%/*}/environ"
	done
	timeout 3 grep -saHoE 'FLEET_JOB_ID=[0-9a-z]+' "$@" | sed 's/^/job /'
}

read_docker() {
	inventory "$containers"
}

print_cpu() {
	read -r reading </proc/stat && read -r own </proc/self/stat && printf 'host %s\nhost own %s\n' "$reading" "${own##*) }"
}

print_memory() {
	while read -r key amount _; do
		case $key in
		MemTotal:) echo "host $key $amount" ;;
		MemAvailable:) echo "host $key $amount" && break ;;
		esac
	done </proc/meminfo
}

probe() {
	read -r boot </proc/sys/kernel/random/boot_id
	printf 'host login %s\nhost machine %s\n' "$login" "$host_name $boot"
	[ -n "$launching" ] || { print_cpu && print_memory; }
	# A job moves from its claim to Docker, so only this order cannot miss it.
	if has_no_claims; then printf 'claims ok\nclaims.\n'; else section claims; fi
	for name in docker cards processes driver; do
		"read_$name" 2>&1 | awk -v tag="$name" "$tag_lines" &
	done
	date '+host time %s'
	if [ -n "$launching" ]; then
		cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print "host listening", $2; fflush() }'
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
