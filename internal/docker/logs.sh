# shellcheck disable=SC2317
# Sends the logs of the containers that are its arguments. Takes: tail, follow, redraws, mark_size.

both_streams() { docker logs "$@" 2>&1; }

# send_lost_start NUMBER CONTAINER sends the start that the supervisor has kept, if Docker has dropped it.
# The file begins with a mark: the first bytes of the log, with their times.
send_lost_start() {
	_start=$host_dir/log-starts/$2
	[ -z "$tail" ] && [ -f "$_start" ] || return 0
	[ "$(both_streams --timestamps "$2" | head -c "$mark_size" | cksum)" != "$(head -c "$mark_size" "$_start" | cksum)" ] || return 0
	tail -c "+$((mark_size + 1))" "$_start" | send_input "$1"
	echo "cut $1 0"
}

print_log() {
	if [ -z "$follow" ]; then
		both_streams --tail "${tail:-all}" "$1"
	elif [ -z "$tail" ]; then
		follow_to_end "$1" both_streams
	else
		_now=$(date +%s.%N | sed 's/\.[^0-9]*$//')
		both_streams --tail "$tail" --until "$_now" "$1" && follow_to_end "$1" both_streams --since "$_now"
	fi
}

# send_log NUMBER CONTAINER SENDER
send_log() {
	send_lost_start "$1" "$2"
	{ { print_log "$2" 5>&- || echo "failed $1" >&5; } | "$3" "$1"; } 5>&1
	# What the supervisor had to say after the container's end.
	[ ! -f "$host_dir/log-starts/$2.end" ] || tail -n "${tail:-+1}" "$host_dir/log-starts/$2.end" | send_input "$1"
}

# send_samples NUMBER CONTAINER PID sends the end of each second's output, for as long as that process lives.
# Docker's log gets an unfinished line only in steps of 16 KiB, so a progress bar would stand still.
send_samples() {
	(docker attach --no-stdin --sig-proxy=false "$2" 2>&1 &) | while [ -d "/proc/$3" ]; do
		_sample=$({ { timeout 1 cat || printf : >&4; } | tail -c 2048 | base64 -w 0; } 4>&1)
		case $_sample in
		:) ;;
		# Never wait for the client: the job itself would, once Docker's buffer is full.
		:*) echo "sample $1 ${_sample#:}" | timeout 1 cat & ;;
		*) break ;;
		esac
	done
}

number=0
for container; do
	if [ -z "$follow" ]; then
		send_log "$number" "$container" send_input
	else
		send_log "$number" "$container" send_live_input &
		sender=$!
		case " $redraws " in *" $container "*) send_samples "$number" "$container" "$sender" & ;; esac
	fi
	number=$((number + 1))
done
wait
