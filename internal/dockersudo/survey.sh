# Prints the login's name, its cache folder, the group of Docker's socket, and "denied" if it may not use that.
socket=${DOCKER_HOST:-unix:///var/run/docker.sock}
socket=${socket#unix://}
printf '%s\n' "$(id -un)" "${XDG_CACHE_HOME:-$HOME/.cache}" "$(stat -L -c %g "$socket" 2>/dev/null)"
[ "$(id -u)" = 0 ] || [ ! -S "$socket" ] || [ -w "$socket" ] || timeout 5 docker ps -ql >/dev/null 2>&1 || echo denied
