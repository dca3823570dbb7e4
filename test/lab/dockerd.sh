# shellcheck shell=sh
# Starts a host's dockerd and waits until it answers. The inner shell keeps it from inheriting ignored signals.
rm -f /run/docker.ended /run/docker.pid
# shellcheck disable=SC2016 # the inner shell expands it
setsid --fork sh -c 'PATH=/usr/local/sbin:$PATH dockerd; : >/run/docker.ended' </dev/null >>/var/log/docker.log 2>&1
tries=0
until [ -S /run/docker.sock ] && timeout 60 docker ps >/dev/null 2>&1; do
	if [ -e /run/docker.ended ] || [ $((tries += 1)) -gt 1200 ]; then
		tail -n 20 /var/log/docker.log >&2
		exit 1
	fi
	sleep 0.05
done
