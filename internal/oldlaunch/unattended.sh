# shellcheck shell=sh disable=SC2154,SC2016
# Judges and claims cards with no client there.
# Takes: glance_source (sh), verdict_source (awk), monitors (a regular expression), look_seconds.

# judge_cards [JOB...] prints "card INDEX UUID free|taken SHARERS" for each card.
# What the named jobs hold counts as free, and SHARERS says how many of them do.
# The claims of the jobs in live_jobs are taken to be live, which saves testing each.
# Call it under the launch lock, on descriptor 9. It fails if the look hung.
judge_cards() {
	_pids=
	[ $# = 0 ] || _pids=$(grep -lsF "$(printf 'FLEET_JOB_ID=%s\n' "$@")" /proc/[0-9]*/environ | tr -c '0-9' ' ')
	_verdicts=$({
		FLEET_LOOK=$glance_source fleet_login=$login live_jobs=${live_jobs-} \
			timeout -s KILL "$look_seconds" sh -c 'set -- "$FLEET_LOOK"; unset FLEET_LOOK; eval "$1"' fleet-look &
	} 2>/dev/null 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&- |
		MONITORS=$monitors timeout $((look_seconds + 1)) awk -v own_jobs=" $* " -v own_pids=" $_pids " "$verdict_source")
	_hung=$?
	printf '%s\n' "$_verdicts"
	case $_verdicts in *abandoned*)
		printf '%s\n' "$_verdicts" | sed -n 's/^abandoned //p' | xargs timeout 5 docker rm >/dev/null 2>&1 9<&-
		;;
	esac
	return "$_hung"
}

# hold_claim JOB USER NAME UUIDS publishes a claim, and leaves it locked on descriptor 8.
hold_claim() {
	_new=$claims_dir/.$1
	(
		set -C
		umask 022
		{
			printf 'fleet-claim 1\njob %s\n' "$1"
			IFS=,
			for _uuid in $4; do echo "gpu $_uuid"; done
			printf 'user %s\nname %s\n' "$2" "$3"
		} >"$_new"
	) && command exec 8<"$_new" && flock -n 8 && mv "$_new" "$claims_dir/$1"
}

# overloaded CPU MEMORY says how the host is past these limits, in per cent, or fails.
overloaded() {
	[ "$1" -lt 100 ] || [ "$2" -lt 100 ] || return
	{ head -n 1 /proc/stat && sleep 0.1 && head -n 1 /proc/stat && cat /proc/meminfo; } | awk -v cpu="$1" -v memory="$2" '
		$1 == "cpu" { all = $2 + $3 + $4 + $5 + $6 + $7 + $8 + $9 - all; idle = $5 + $6 - idle }
		$1 == "MemTotal:" { total = $2 }
		$1 == "MemAvailable:" { available = $2 }
		END {
			if (all > 0 && 100 * (all - idle) / all > cpu) print "CPU load is past the limit of " cpu " %"
			else if (available > 0 && 100 * (total - available) / total > memory) print "memory use is past the limit of " memory " %"
			else exit 1
		}'
}
