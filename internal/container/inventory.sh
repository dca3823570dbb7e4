# Lists a host's containers for ParseInventory. Takes: container_format.

# Containers go on when dockerd crashes, or stops with live-restore. Each has a shim,
# which has more than one process id if it belongs to a Docker inside a container.
containers_outlive_docker() {
	for _comm in $(printf '%s\n' /proc/[0-9]*/comm | xargs grep -ls '^containerd-shim'); do
		tr '\0' ' ' <"${_comm%/*}/cmdline" | grep -q 'namespace moby ' &&
			! grep -q '^NSpid:.*[0-9][[:space:]][0-9]' "${_comm%/*}/status" && return
	done
	return 1
} 2>/dev/null

docker_trouble() {
	case $1 in
	*"ermission denied"*) echo "state denied" ;;
	*"Cannot connect to"* | *"no such file"* | *"connection refused"*)
		if [ -z "${DOCKER_HOST-}" ] && { read -r _pid </var/run/docker.pid; } 2>/dev/null && grep -qs dockerd "/proc/$_pid/comm"; then
			echo "state failed dockerd runs but takes no connections"
		elif containers_outlive_docker; then
			echo "state failed dockerd is not running, but containers are"
		else
			echo "state down"
		fi
		;;
	*) echo "state failed $(printf '%s\n' "$1" | tail -n 1)" ;;
	esac
}

# Prints the ids of running containers whose cards inspect cannot tell, and after
# a ";" what may be logins: ann_lee_train may be ann's or ann_lee's.
sift_containers() {
	printf '%s\n' "$_inspected" | awk -F '"' -v ids="$_ids" -v mode="$_mode" '
		/^container / {
			seen[$4] = 1
			plain = /"runtime":"(runc|crun|nvidia|amd|io\.containerd\.runc\.v[12]|)"/ && !/"\/dev(\/|\/nvidia[0-9]+)?",/
			if (/"status":"running"/ && (mode == "exec" || !plain)) unclear = unclear " " $4
			name = substr($8, 2)
			for (i = 2; i <= length(name); i++)
				if (substr(name, i, 1) ~ /[_-]/ && !named[p = substr(name, 1, i - 1)]++ && p !~ /^[0-9]+$/) logins = logins " " p
		}
		END {
			n = split(ids, id_list, " ")
			for (i = 1; i <= n; i++) if (!(id_list[i] in seen)) unclear = unclear " " id_list[i]
			print unclear ";" logins
		}'
}

# Of an account only the name and the number leave the host.
list_accounts() { [ $# = 0 ] || timeout 3 getent passwd "$@" 2>/dev/null | awk -F : '{ print "account", $1, $3 }'; }

list_nodes() {
	_nodes=$(timeout -s KILL 3 docker exec "$1" ls /dev /dev/dri 2>&1 </dev/null)
	echo "nodes $1 $? $(printf '%s\n' "$_nodes" | grep -oE '^(nvidia|renderD)[0-9].*|^/dev:$|No such container|is not running' | tr '\n' ' ')"
}

# inventory all: every container. inventory inspect|exec: those that may hold a card.
inventory() {
	_mode=$1
	command -v docker >/dev/null || {
		echo "state absent"
		return
	}
	set -- -f status=created -f status=running -f status=paused -f status=restarting
	[ "$_mode" != all ] || set --
	_ids=$(docker ps -aq --no-trunc "$@" 2>&1) || {
		docker_trouble "$_ids"
		return
	}
	_ids=$(printf '%s\n' "$_ids" | grep -xE '[0-9a-f]{64}' | tr '\n' ' ') # it may have warnings among them
	if [ -n "$_ids" ]; then
		# shellcheck disable=SC2086 # ids are words
		_inspected=$(docker container inspect --format "$container_format" $_ids 2>&1)
		printf '%s\n' "$_inspected"
		_sifted=$(sift_containers)
		# shellcheck disable=SC2086 # Docker's names are words
		list_accounts ${_sifted#*;}
		if [ "$_mode" != all ]; then
			for _id in ${_sifted%;*}; do list_nodes "$_id" & done
			wait
		elif printf '%s\n' "$_inspected" | grep -v -e '^container ' -e '^$' -e 'No such' -e '^WARNING' >/dev/null; then
			docker_trouble "$_inspected"
			return
		fi
	fi
	echo "state ok"
}
