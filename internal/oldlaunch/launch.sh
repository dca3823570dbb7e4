# shellcheck shell=sh disable=SC2154,SC2034,SC2317,SC2094
# Looks, lets the client choose, and claims, all under the launch lock.
# Takes: lock_seconds.
# Descriptors: 9 the launch lock, 8 a claim, 4 the keepers' gate.

# claim ID TEXT KEEPER publishes a claim that lasts as long as the keeper script.
claim() {
	new=$claims_dir/.$1
	(set -C && printf '%s' "$2" >"$new") && chmod 644 "$new" || exit 1
	{
		flock -n 8 && mv "$new" "$claims_dir/$1" || exit 1
		# shellcheck disable=SC2016 # the keeper expands it
		printf '%s' "$3" | setsid sh -c 'eval "$(cat)"' fleet-keeper 9<&- 2>/dev/null &
	} 8<"$new"
}

make_shared_dir || exit 1
exec 9<"$shared_dir/launch"
flock -w "$lock_seconds" 9 || {
	echo held
	exit 0
}
echo locked
launching=1
# In the background and without the lock, since nvidia-smi can hang for ever.
(
	exec 9<&- 2>/dev/null
	probe
) &
looking=$!

if plan=$(receive); then
	# Every keeper reads one line from the gate to start, and ends if it closes instead.
	{
		exec 9<&-
		[ "$(receive)" = start ] && yes ''
	} 2>/dev/null | {
		exec 4<&0 </dev/null
		(eval "$plan") || echo refused
		flock -u 9
	}
fi
flock -u 9
if kill -0 "$looking" 2>/dev/null; then
	trap '' TERM
	kill -s TERM 0
fi
