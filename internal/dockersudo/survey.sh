# shellcheck shell=sh disable=SC2154
# Prints the login's name, the group of Docker's socket, and what is needed:
# "nothing", "sudo", or "docker" when sudo will run only that program.
# Takes: has_password.

socket=${DOCKER_HOST:-unix:///var/run/docker.sock}
socket=${socket#unix://}
id -un
stat -L -c %g "$socket" 2>/dev/null || echo

if [ "$(id -u)" = 0 ] || [ ! -S "$socket" ] || [ -w "$socket" ] || timeout 5 docker ps -ql >/dev/null 2>&1; then
	echo nothing
elif ! rules=$(sudo -n -l 2>/dev/null) || ! printf '%s\n' "$rules" | grep -q 'NOPASSWD:.*docker'; then
	echo sudo
elif sudo -n -l setpriv >/dev/null 2>&1 && { [ -n "$has_password" ] || sudo -n setpriv --version >/dev/null 2>&1; }; then
	echo sudo
else
	echo docker
fi
