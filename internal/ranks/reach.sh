# shellcheck disable=SC2016,SC2034
# Finds which addresses of the master answer, and by which name ssh leads to each peer.
# Takes: addresses, port, ssh_options, peer_command, proof (a script that prints "is IDENTITY"), and for each
# peer the arguments RANK LOGIN IDENTITY NAMES.

# Nothing listens there yet, so a refusal is the answer of a host that is within reach.
for address in $addresses; do
	{
		if ! command -v bash >/dev/null || output=$(timeout 3 bash -c ': <"/dev/tcp/$0/$1"' "$address" "$port" 2>&1); then
			output=refused
		fi
		case $output in *refused*) echo "answers $address" ;; esac
	} &
done

while [ $# -gt 0 ]; do
	way=
	for name in $4; do
		# shellcheck disable=SC2086 # options are words
		output=$(printf '%s' "$proof" | SSH_AUTH_SOCK='' timeout 15 ssh $ssh_options -l "$2" -- "$name" "$peer_command" 2>&1)
		! printf '%s\n' "$output" | grep -qxF "is $3" || way=$name
		# Refused logins add up to a ban, and waits to a slow start.
		case $output in *"Permission denied"* | *"timed out"*) break ;; esac
		[ -z "$way" ] || break
	done
	[ -n "$way" ] || break
	echo "way $1 $way"
	shift 4
done
wait
