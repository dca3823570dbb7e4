# The sections of a probe that NVIDIA's driver answers.

read_driver() {
	for node in /dev/nvidia* /dev/dxg; do [ ! -e "$node" ] || echo "node: $node"; done
	awk 'FNR == 1 { split(FILENAME, folders, "/"); print "card:", folders[6] } { print }' /proc/driver/nvidia/gpus/*/information
} 2>/dev/null

# Prints nvidia-smi's answer, then "ok" if it speaks for all cards, or "ok BUS"
# for each card that still answers when a lost one fails the whole call.
query() {
	answer=$(nvidia-smi "$@" 2>&1)
	case $?:$answer in
	0:* | 14:*) printf '%s\nok\n' "$answer" ;;
	*"not a valid field"*) printf '%s\n' "$answer" && return 1 ;;
	*"device handle"* | *"GPU is lost"*)
		printf '%s\n' "$answer"
		for card in /proc/driver/nvidia/gpus/*; do
			answer=$(nvidia-smi -i "${card##*/}" "$@" 2>&1) && printf '%s\nok %s\n' "$answer" "${card##*/}"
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
		rows=$(query "--query-gpu=$fields" --format=csv,noheader,nounits) && break
	done
	printf 'fields %s\n%s\n' "$fields" "$rows"
	case $rows in *', Enabled, '*)
		split=$(printf '%s\n' "$rows" | awk -F ', ' '$10 == "Enabled" { printf "%s%s", comma, $1; comma = "," }')
		nvidia-smi -L 2>&1 | sed 's/^/list /'
		nvidia-smi -q -i "$split" 2>&1 | sed -n 's/^GPU /report &/p; /^    MIG Device/,/^    [A-LN-Z]/s/^/report /p'
		grep -sH '^DeviceFileMinor' /proc/driver/nvidia/capabilities/gpu*/mig/gi*/ci*/access | sed 's/^/access /'
		;;
	esac
}

# Takes the lines of nvidia-smi's report.
print_processes() {
	printf ' %s\n' "$@"
	folders=''
	for line; do
		case $line in *' Process ID '*': '*) pid=${line##*: } ;; *) continue ;; esac
		case $pid in '' | *[!0-9]*) continue ;; esac
		folders="$folders /proc/$pid"
	done
	# shellcheck disable=SC2086 # paths without spaces
	describe_processes $folders
}

read_processes() {
	command -v nvidia-smi >/dev/null || return
	each_line "$(query -q -d PIDS)" print_processes
}

# The matrix is slow to get, and changes only with a boot.
read_links() {
	set -- /proc/driver/nvidia/gpus/*
	[ $# -gt 1 ] || return
	grep -qsx "boot $boot $#" "$host_dir/links" && cat "$host_dir/links" && return
	matrix=$(timeout 5 nvidia-smi topo -m | head -n $(($# + 1)))
	case $matrix in *GPU1*)
		printf '%s\n' "$matrix"
		[ -z "$launching" ] || printf '%s\nboot %s\n' "$matrix" "$boot $#" >"$host_dir/links"
		;;
	esac
} 2>/dev/null
