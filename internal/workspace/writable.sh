# shellcheck shell=sh
# Takes pairs: a path, and the user of a container that is to have its owner's rights there.
# Files keep their modes for the login itself and for no user, since programs refuse some that others may touch.
while [ $# -gt 0 ]; do
	find "$1" -type d -exec chmod 777 {} + || exit 1
	if [ -n "$2" ] && [ "$2" != "$(id -u)" ]; then
		# A file with more links is the store's too.
		find "$1" -type f -links 1 -exec chmod go=u {} + || exit 1
	fi
	shift 2
done
