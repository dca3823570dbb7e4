# shellcheck shell=sh
# Process 1 of a host. It stays a shell, because a waiting shell reaps orphans.
set -eu
root=$1 name=$2 address=$3 route=$4

read -r _ || true # stdin closes when eth0 is there
printf '%s\n' 'link set lo up' "addr add $address/32 dev eth0" 'link set eth0 up' "route add $route dev eth0" | ip -batch -

cd "$root"
mount -t proc proc proc
mount -t sysfs sysfs sys
mount --rbind /sys/fs/cgroup sys/fs/cgroup
if [ -d run/sys-class ]; then # AMD's driver has its files there
	mkdir run/sys-class/net && mount --bind sys/class/net run/sys-class/net
	mount --rbind run/sys-class sys/class
	mkdir run/sys-whole && mount -t sysfs sysfs run/sys-whole # as for /proc, below
fi
mount --bind run/proc-driver proc/driver
# A rootless container gets a /proc only where one is mounted with nothing over it.
mkdir run/proc-whole && mount -t proc proc run/proc-whole
echo "$name" >proc/sys/kernel/hostname
pivot_root . run/client
cd /
umount --lazy /run/client

umask 077
"$(command -v sshd)" -D -E /var/log/sshd.log </dev/null || true
: >/run/sshd.ended
while :; do sleep 86400 || true; done
