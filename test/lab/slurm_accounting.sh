# shellcheck shell=sh
# Starts MariaDB on the host's own loopback, and tells slurmdbd of it.
set -eu
mkdir -p /run/mariadb/data
mariadb-install-db --no-defaults --force --user=root --datadir=/run/mariadb/data --skip-test-db >/dev/null
setsid mariadbd --no-defaults --user=root --datadir=/run/mariadb/data --socket=/run/mariadb/socket --bind-address=127.0.0.1 \
	--skip-grant-tables --innodb-lock-wait-timeout=900 </dev/null >/var/log/mariadb.log 2>&1 &
umask 077
printf '%s\n' DbdHost=localhost SlurmUser=root PidFile=/run/slurmdbd.pid LogFile=/var/log/slurmdbd.log \
	StorageType=accounting_storage/mysql StorageHost=127.0.0.1 StorageUser=root >/etc/slurm/slurmdbd.conf
