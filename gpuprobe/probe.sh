# Defines "probe", which prints all that decides whether a card is free.
# Takes: containers (inspect, exec or none), locked_claims, launching, brief, links, ports.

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

# Launchers such as torchrun give each worker a session of its own, so those of the ancestors count too.
# shellcheck disable=SC2016 # it is awk
print_names_and_sessions='
	BEGIN { while ((getline line <"/proc/stat") > 0) if (sub(/^btime /, "", line)) booted = line }
	{
		if ((getline line <(file = $0 "/comm")) > 0) print "name " file ":" line
		close(file)
		sessions = ""
		for (file = $0 "/stat"; (getline line <file) > 0 && length(sessions) < 500; file = "/proc/" field[2] "/stat") {
			close(file); sub(/.*\) /, "", line); split(line, field, " ")
			if (sessions == "" && booted) printf "started %s %.0f\n", $0, booted + int(field[20] / 100)
			sessions = sessions " " field[4]
		}
		if (sessions != "") print "sessions " $0 sessions
	}'

# Takes folders of /proc.
# shellcheck disable=SC2046 # paths without spaces
describe_processes() {
	[ $# -gt 0 ] || return 0
	timeout 3 stat -c 'user %n %U' "$@" 2>/dev/null
	each_line "$(grep -sHoE '[0-9a-f]{64}' $(printf '%s/cgroup ' "$@"))" printf 'cgroup %s\n'
	printf '%s\n' "$@" | awk "$print_names_and_sessions"
	each_line "$(timeout 3 grep -saHoE 'FLEET_JOB_ID=[0-9a-z]+' $(printf '%s/environ ' "$@"))" printf 'job %s\n'
}

print_cpu() {
	read -r reading </proc/stat && read -r own </proc/self/stat && printf 'host %s\nhost own %s\n' "$reading" "${own##*) }"
}

print_memory() {
	while read -r kind size _; do
		case $kind in
		MemTotal:) echo "host $kind $size" ;;
		MemAvailable:) echo "host $kind $size" && break ;;
		esac
	done </proc/meminfo
}

probe() {
	read -r boot </proc/sys/kernel/random/boot_id
	printf 'host login %s\nhost machine %s\n' "$login" "$host_name $boot"
	if [ -z "$launching$brief" ]; then
		print_cpu
		sleep 0.05 &
		load_timer=$!
		print_memory
	fi
	# A job moves from its claim to Docker, so only this order cannot miss it.
	each_line "$(read_claims 2>&1)" printf 'claims %s\n'
	echo claims.
	for name in docker cards processes driver; do section "$name" & done
	if [ -n "$links" ]; then section links & fi
	if [ -e /sys/class/kfd ]; then
		echo host kfd
		section amd &
	fi
	if [ -e /etc/fleet.toml ]; then section rules & fi
	set -- "${admin_dir:-$shared_dir}"/tickets/*
	if [ -z "$brief" ] && { [ $# -gt 1 ] || [ -e "$1" ]; }; then section queue & fi
	set -- "${admin_dir:-$shared_dir}"/samples/*
	if [ -z "$brief$launching" ] && { [ $# -gt 1 ] || [ -e "$1" ]; }; then section samples & fi
	date '+host time %s'
	[ -z "$ports" ] || cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print "host listening", $2; fflush() }'
	if [ -n "$launching$brief" ]; then
		wait
	else
		sweep_stages &
		wait "$load_timer"
		print_cpu
		wait
		print_cpu
	fi
	echo host.
} </dev/null
