# shellcheck shell=sh disable=SC2154
# Defines "look", which prints all that decides whether a card is free.
# Takes: containers (inspect or exec).

# Runs a function and marks its lines with a tag, so that several can run side by
# side and a hung one spoils no other. Pipes keep only short writes whole.
section() {
	"read_$1" 2>&1 | awk -v tag="$1" '
		{
			for (; length($0) > 3000; $0 = substr($0, 3001)) { print tag "+" substr($0, 1, 3000); fflush() }
			print tag " " $0; fflush()
		}
		END { print tag "." }'
}

read_claims() {
	shared_dir_is_sound || return
	for claim in "$claims_dir"/*; do
		if [ ! -f "$claim" ] || [ -L "$claim" ]; then continue; fi
		if claim_is_live "$claim"; then
			text=$(head -c 8192 "$claim") && printf 'claim\n%s\n' "$(printf '%s\n' "$text" | sed 's/^/ /')"
		elif [ -n "${launching-}" ]; then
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
		[ ! -e "$file" ] || { bus=${file%/*} && echo "card: ${bus##*/}" && cat "$file"; }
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
	# shellcheck disable=SC2046 # paths without spaces
	set -- $(printf '%s\n' "$rows" | awk -F ', ' '$2 ~ /^[0-9]+$/ { print "/proc/" $2 }')
	[ $# -gt 0 ] || return
	timeout 3 stat -c 'user %n %U' "$@" 2>/dev/null
	for process; do
		shift
		set -- "$@" "$process/cgroup"
	done
	grep -sHoE '[0-9a-f]{64}' "$@" | sed 's/^/cgroup /'
}

read_docker() {
	inventory "$containers"
}

print_cpu() {
	read -r reading </proc/stat && read -r own </proc/self/stat && printf 'host %s\nhost own %s\n' "$reading" "${own##*) }"
}

look() {
	echo "host login $login"
	echo "host time $(date +%s)"
	print_cpu
	awk '/^Mem(Total|Available):/ { print "host", $1, $2 }' /proc/meminfo
	# A job moves from its claim to Docker, so only this order cannot miss it.
	section claims
	for name in driver cards processes docker; do
		section "$name" &
	done
	sweep_stages &
	if [ -n "${launching-}" ]; then
		cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print "host listening", $2; fflush() }'
	fi
	sleep 0.1
	print_cpu
	wait
	print_cpu
	echo host.
} </dev/null
