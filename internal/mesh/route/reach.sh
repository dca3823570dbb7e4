# Prints "/" if this host sees a folder of another, or else the name by which ssh leads there.
# Takes: dir, proof, peer_login, ssh_options, peer_command, and the names to try.
if [ -d "$dir" ]; then
	echo /
	exit 0
fi
for name; do
	# shellcheck disable=SC2086 # options are words
	output=$(printf '%s' "$proof" | SSH_AUTH_SOCK='' timeout 15 ssh $ssh_options -l "$peer_login" -- "$name" "$peer_command" 2>&1)
	case $output in
	*found-the-folder*) echo "$name" && break ;;
	*"Permission denied"* | *"timed out"*) break ;; # refused logins add up to a ban, and waits to a slow start
	esac
done
exit 0
