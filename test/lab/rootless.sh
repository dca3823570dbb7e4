# shellcheck shell=sh
# Starts the login's own dockerd, and gives it the images in $archive.
set -eu
XDG_RUNTIME_DIR=/run/user/$(id -u)
export XDG_RUNTIME_DIR DOCKER_HOST="unix://$XDG_RUNTIME_DIR/docker.sock"
PATH=$PATH:/usr/share/docker.io/contrib
setsid --fork dockerd-rootless.sh --iptables=false --bridge=none --storage-driver=vfs </dev/null >"$XDG_RUNTIME_DIR/docker.log" 2>&1
timeout 60 sh -c 'until docker ps >/dev/null 2>&1; do sleep 0.1; done' || {
	tail -n 20 "$XDG_RUNTIME_DIR/docker.log" >&2
	exit 1
}
docker load --quiet --input "${archive:?}"
