# shellcheck shell=sh
# Runs as root on a host, where ps sees only that host's processes.
set -eu

# Again and again, because a process may have forked between the look and the kill.
while pids=$(ps -o pid=,stat= -U alice,bob,carol | awk '$2 !~ /^Z/ { print $1 }') && [ -n "$pids" ]; do
	echo "$pids" | xargs kill -KILL 2>/dev/null || true
done

if command -v dockerd >/dev/null; then
	tries=0
	# Removal fails for a container that is already being removed.
	until docker ps --all --quiet | xargs -r docker rm --force --volumes; do
		[ $((tries += 1)) -lt 20 ]
		sleep 0.2
	done
	docker network prune --force
	docker volume ls --quiet | xargs -r docker volume rm
fi
rm -rf /home/*/.fleet /var/tmp/fleet
