# shellcheck shell=sh disable=SC2154,SC2016
# Starts sshd so that its sessions run arm64 programs through qemu-user. Takes: log.
# Since Linux 6.7 a user namespace can have a binfmt_misc of its own, so the machine's stays as it is.
# An older kernel uses the machine's, with which Debian's package has registered qemu.
set -eu
start_sshd="$(command -v sshd) -E $log"
register='mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
	cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register'

if unshare --map-root-user --mount sh -c "$register" 2>/dev/null; then
	echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start # of this host's network
	mkfifo /run/unshared /run/mapped
	# The second shell starts once root is mapped, and so has its rights.
	unshare --user --mount sh -c 'echo >/run/unshared && read -r _ </run/mapped && exec sh -c "$1"' - \
		"$register && $start_sshd" </dev/null >>"$log" 2>&1 &
	read -r _ </run/unshared
	echo '0 0 65536' >"/proc/$!/uid_map"
	echo '0 0 65536' >"/proc/$!/gid_map"
	echo >/run/mapped
	wait $!
else
	$start_sshd </dev/null >/dev/null 2>&1
fi
timeout 30 sh -c 'until [ -s /run/sshd.pid ]; do sleep 0.1; done'
