# shellcheck shell=sh
# Removes the folders of unfinished files when the client is done or gone.
trap '' HUP PIPE
while read -r _; do :; done
for _ in 1 2 3; do
	printf '%s\0' "$@" | xargs -0 rm -rf -- 2>/dev/null && break
	sleep 1 # the SFTP server may still be writing
done
exit 0
