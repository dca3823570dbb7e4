# shellcheck shell=sh
# What every job of the soak runs: job.sh TOKEN SECONDS CODE_FILE RESULTS_FOLDER TEXT
# It keeps a record of itself open on descriptor 7, and locks each card that it was really given.
witness=/srv/witness
token=$1 life=$2 code=$3 results=$4
read -r id </proc/sys/kernel/random/uuid
umask 022
exec 7>>"$witness/runs/$token.$id"
printf 'text %s\n' "$5" >&7
[ "${SOAK_SECRET-}" = "" ] || echo "secret ${#SOAK_SECRET}" >&7

if [ -e /.dockerenv ] && [ ! -e /etc/ssh ]; then
	cards=$(cd /dev && echo nvidia[0-9])
else
	cards=$(echo "$CUDA_VISIBLE_DEVICES" | tr , ' ')
fi
descriptor=3
for card in $cards; do
	[ ! -e "$witness/uuids/$card" ] || read -r card <"$witness/uuids/$card"
	file=$witness/cards/$card
	[ -e "$file" ] || continue
	echo "card $card" >&7
	eval "exec $descriptor<\"\$file\""
	if "$witness/flock" -n ${SOAK_SHARES:+--shared} $descriptor; then
		echo "job $token" >"$file"
	else
		echo "clash $card is held by $(cat "$file")" >&7
	fi
	descriptor=$((descriptor + 1))
done

[ "$code" = - ] || printf 'code %s\n' "$(cat "$code" 2>&1)" >&7
[ "$results" = - ] || { echo "$id" >"$results/result.$id" && echo wrote >&7; }
echo up >&7
sleep "$life"
[ "$code" = - ] || printf 'code %s\n' "$(cat "$code" 2>&1)" >&7
echo end >&7
