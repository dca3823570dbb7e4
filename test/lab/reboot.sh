# shellcheck shell=sh
# Runs as root on a host, and leaves it as a loss of power would.
set -eu

before=$(ps -o pid= -e | awk -v own=$$ '$1 != 1 && $1 != own')
kill -KILL -1
for pid in $before; do
	while state=$(ps -o stat= -p "$pid") && [ "$state" = "${state#Z}" ]; do sleep 0.05; done
done

awk '$2 ~ "^/(run/(docker|containerd)|var/lib/docker)/" { print $2 }' /proc/mounts | sort -r | xargs -r umount --lazy
rm -rf /run/docker /run/containerd /run/docker.sock /run/docker.pid /run/sshd.pid /dev/shm/*

[ -e /run/boot-id ] || { install -m 644 /dev/null /run/boot-id && mount --bind /run/boot-id /proc/sys/kernel/random/boot_id; }
cat /proc/sys/kernel/random/uuid >/run/boot-id
