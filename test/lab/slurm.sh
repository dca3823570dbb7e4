# shellcheck shell=sh
# Starts munge unless it runs, and then the daemon of Slurm that $daemon names.
set -eu
umask 022
mkdir -p /run/munge /run/slurm/state /tmp/slurmd
[ -S /run/munge/munge.socket.2 ] ||
	munged --force --key-file=/run/munge.key --seed-file=/run/munge/seed --log-file=/var/log/munged.log </dev/null >/dev/null
"${daemon:?}" </dev/null >/dev/null
