# shellcheck shell=sh
# Lists a host's containers for ParseInventory.

# Of the environment, only what decides about cards leaves the host.
container_format='container {"id":{{json .ID}},"name":{{json .Name}},"image":{{json .Config.Image}},'\
'"status":{{json .State.Status}},"exit_code":{{.State.ExitCode}},"out_of_memory":{{.State.OOMKilled}},"created":{{json .Created}},'\
'"started":{{json .State.StartedAt}},"ended":{{json .State.FinishedAt}},"runtime":{{json .HostConfig.Runtime}},'\
'"requests":{{json .HostConfig.DeviceRequests}},"devices":{{json .HostConfig.Devices}},'\
'"ports":{{json .HostConfig.PortBindings}},"published":{{json .NetworkSettings.Ports}},'\
'"mounts":[{{range .Mounts}}{{json .Source}},{{end}}""],'\
'"env":[{{range .Config.Env}}{{if eq (index (split . "=") 0) "NVIDIA_VISIBLE_DEVICES" "CUDA_VERSION" "NVIDIA_REQUIRE_CUDA"}}'\
'{{json .}},{{end}}{{end}}""],"labels":{{json .Config.Labels}}}'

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
			plain = /"runtime":"(runc|crun|nvidia|io\.containerd\.runc\.v[12]|)"/ && !/"\/dev(\/|\/nvidia[0-9]+)?",/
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

list_accounts() {
	[ $# = 0 ] || timeout 3 getent passwd "$@" 2>/dev/null | while IFS=: read -r _name _ _uid _; do
		if [ "$_uid" -ge 500 ] || [ "$_uid" = 0 ]; then echo "account $_name"; fi
	done
}

list_nodes() {
	if _nodes=$(timeout -s KILL 3 docker exec "$1" ls /dev 2>&1 </dev/null); then
		echo "nodes $1 $(printf '%s\n' "$_nodes" | grep '^nvidia[0-9]' | tr '\n' ' ')"
	else
		case $_nodes in
		*"No such container"* | *"is not running"*) echo "nodes $1" ;;
		*) echo "no-nodes $1" ;;
		esac
	fi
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
	_listed=$_ids _ids=
	for _id in $_listed; do # it may have warnings among them
		case ${#_id}:$_id in 64:*[!0-9a-f]*) ;; 64:*) _ids="$_ids $_id" ;; esac
	done
	if [ -n "$_ids" ]; then
		# shellcheck disable=SC2086 # ids are words
		_inspected=$(docker container inspect --format "$container_format" $_ids 2>&1)
		printf '%s\n' "$_inspected"
		_sifted=$(sift_containers)
		# shellcheck disable=SC2086 # Docker's names are words
		list_accounts ${_sifted#*;}
		if [ "$_mode" != all ]; then
			for _id in ${_sifted%;*}; do
				list_nodes "$_id" &
			done
			wait
		elif printf '%s\n' "$_inspected" | grep -v -e '^container ' -e '^$' -e 'No such' -e '^WARNING' >/dev/null; then
			docker_trouble "$_inspected"
			return
		fi
	fi
	echo "state ok"
}
