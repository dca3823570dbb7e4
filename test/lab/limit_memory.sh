# shellcheck shell=sh
# Puts the process $pid into a new cgroup below $cgroup, with 32 MiB and no swap.
set -e
if cd /sys/fs/cgroup/memory 2>/dev/null; then
	mkdir -p "${cgroup:?}/small"
	echo 32M >"$cgroup/small/memory.limit_in_bytes"
	echo 0 >"$cgroup/small/memory.swappiness"
else
	cd /sys/fs/cgroup
	mkdir -p "$cgroup/small"
	for parent in . "${cgroup%/*}" "$cgroup"; do echo +memory >"$parent/cgroup.subtree_control"; done
	echo 32M >"$cgroup/small/memory.max"
	[ ! -e "$cgroup/small/memory.swap.max" ] || echo 0 >"$cgroup/small/memory.swap.max"
fi
echo "${pid:?}" >"$cgroup/small/cgroup.procs"
