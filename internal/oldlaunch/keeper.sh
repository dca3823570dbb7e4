# shellcheck shell=sh disable=SC2154,SC2317
# Holds a claim, on descriptor 8, for as long as its job's script runs.
# Takes: job_id, job_script, own_claim, former_claim.

# report WORD [TEXT] tells the client how the start went, and lets it go.
report() {
	printf '%s\n' "${2-}" | tail -n 15 | cut -c 1-400 | while IFS= read -r _line; do
		printf 'job %s said %s\n' "$job_id" "$_line"
	done
	echo "job $job_id $1"
	exec >/dev/null
}

step() {
	echo "job $job_id step $1"
}

# Puts a new text in the claim's place, locked on descriptor 6. The first file
# stays locked too, for a probe that has just opened it.
replace_claim() {
	_new=$claims_dir/.$job_id
	(set -C && printf '%s\n' "$1" >"$_new") && chmod 644 "$_new" &&
		command exec 6<"$_new" && flock -n 6 && mv "$_new" "$claims_dir/$job_id"
}

# Lets go of the cards that only the predecessor had.
keep_own_cards() {
	[ "$(grep -c '^gpu ' <&8)" = "$(printf %s "$own_claim" | grep -c '^gpu ')" ] || replace_claim "$own_claim"
}

# hand_back ID makes this the claim of the predecessor, which runs again with that id.
hand_back() {
	case $1 in "" | *[!0-9a-z]*) return 1 ;; esac
	# Under that name too, since "stop" waits for it there.
	replace_claim "$(printf %s "$former_claim" | sed "s/^job .*/job $1/")" &&
		ln -T "$claims_dir/$job_id" "$claims_dir/$1" && second_name=$claims_dir/$1
}

trap '' HUP PIPE
cd / || exit
second_name=
exec 7<"$shared_dir"
flock -s -w 5 7
echo "job $job_id ready"
if read -r _ <&4; then
	exec 4<&-
	eval "$job_script"
fi
rm -f "$claims_dir/$job_id" ${second_name:+"$second_name"}
