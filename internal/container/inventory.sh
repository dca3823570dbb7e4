# shellcheck disable=SC2046,SC2086,SC3013 # ids, names and paths are words; dash, busybox and bash have -ef
# Lists a host's containers for ParseInventory. Takes: container_format.

# Prints, as FILE:LINE, what the kernel shows to all of the processes that keep containers, and of the cards of their children.
list_keepers() {
	_keepers='' _status='' _others='' _mounts=''
	for _comm in $(printf '%s\n' /proc/[0-9]*/comm | xargs grep -lsxE 'conmon|containerd-shim|dockerd'); do
		_keeper=${_comm%/comm}
		_keepers="$_keepers $_keeper" _status="$_status $_keeper/status" _others="$_others $_keeper/cmdline $_keeper/task/*/children"
		for _list in "$_keeper"/task/*/children; do
			_children=''
			read -r _children <$_list
			for _child in $_children; do _mounts="$_mounts /proc/$_child/mountinfo"; done
		done
	done
	[ -n "$_keepers" ] || return 0
	timeout 3 stat -c '%n/user:%U' $_keepers
	grep -asHE '^(Name|Uid|NSpid):' $_status
	grep -asH '' $_others | tr '\0' ' '
	[ -z "$_mounts" ] || grep -sHE ' /(nvidia[0-9]+|nvidia-caps[^ ]*|dri[^ ]*|sys|dev) |/driver/nvidia/gpus/|/libcuda\.so' $_mounts
	for _file in $_mounts; do
		_dev=${_file%/*}/root/dev
		printf '%s:\n' $_dev/nvidia[0-9]* $_dev/nvidia-caps/* $_dev/dri/renderD*
	done
} 2>/dev/null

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

# Adds to _ids those of the lines that are no warnings.
note_ids() {
	for _line; do
		case ${#_line}:$_line in 64:*[!0-9a-f]*) ;; 64:*) _ids="$_ids $_line" ;; esac
	done
}

# A daemon's pid file lies beside its socket, as does a folder that it changes when it starts and stops.
ask_daemon() {
	echo "daemon $_socket"
	set -- -f status=restarting -f status=created -f status=running -f status=paused
	[ "$_mode" != all ] || set --
	# Podman's socket does not know the first filter.
	if ! _ids=$(docker ps -aq --no-trunc "$@" 2>&1) && { [ "$_ids" = "${_ids#*restarting}" ] || ! _ids=$(shift 2 && docker ps -aq --no-trunc "$@" 2>&1); }; then
		read -r _pid <"${_socket%.sock}.pid" && echo "process $(cat "/proc/$_pid/comm")"
		printf '%s\nchanged %s %s\nstate failed\n' "$_ids" "$(date +%s)" "$(stat -c %Y "${_socket%.sock}")"
		return 1
	fi 2>/dev/null
	_listed=$_ids _ids=''
	each_line "$_listed" note_ids
	if [ -n "$_ids" ]; then
		_inspected=$(docker container inspect --format "$container_format" $_ids 2>&1)
		printf '%s\n' "$_inspected"
		_sifted=$(sift_containers)
		list_accounts ${_sifted#*;}
		[ "$_mode" = all ] || { for _id in ${_sifted%;*}; do list_nodes "$_id" & done && wait; }
	fi
	echo "state ok"
}

# Asks the daemon that the login's docker talks to, if that is on this host.
ask_own_daemon() {
	_socket=${DOCKER_HOST:-/var/run/docker.sock}
	[ ! -d "${DOCKER_CONFIG:-$HOME/.docker}/contexts" ] || _contexts=$(docker context ls --format '{{.Current}}:{{.DockerEndpoint}}' 2>/dev/null)
	for _context in $_contexts; do [ "${_context%%:*}" != true ] || _socket=${_context#*:}; done
	_socket=${_socket#unix://}
	if [ -z "${_socket%%/*}" ] || [ "$(timeout 3 docker info -f '{{.Name}}' 2>/dev/null)" = "$(uname -n)" ]; then ask_daemon; else echo "state remote"; fi
}

# Asks the system's daemon, the login's rootless one and those of its contexts, each once.
ask_other_daemons() (
	unset DOCKER_CONTEXT DOCKER_TLS DOCKER_TLS_VERIFY
	_asked=$_socket
	for _socket in /var/run/docker.sock /run/user/*/docker $_contexts; do
		case $_socket in
		/run/user/\*/docker) continue ;;
		/run/user/*/docker) _socket=$_socket.sock ;;
		true:unix://* | false:unix://*) _socket=${_socket#*://} ;;
		[!/]*) continue ;;
		esac
		for _other in $_asked; do if [ "$_other" = "$_socket" ] || [ "$_other" -ef "$_socket" ]; then continue 2; fi; done
		export DOCKER_HOST="unix://$_socket" && _asked="$_asked $_socket" && ask_daemon
	done
)

# inventory all: every container of the login's daemon. inventory inspect|exec: those that may hold a card, whoever keeps them.
inventory() {
	_mode=$1 _contexts=''
	echo listing
	if ! _docker=$(command -v docker); then
		echo "state absent"
	elif [ "$_docker" -ef "$(command -v podman)" ] || grep -qsI '^[^#]*podman .*\$@' "$_docker"; then
		echo "state podman"
	elif [ "$_mode" = all ]; then
		ask_own_daemon || list_keepers # which tell whether containers have outlived it
	else
		ask_own_daemon
		ask_other_daemons
	fi
	[ "$_mode" = all ] || list_keepers
	echo listed
}
