# shellcheck shell=sh disable=SC2154
# Defines print_log for a job's id. Takes: tail (a count, or empty for all), follow.
print_log() {
	{
		case $tail in
		"") cat ;;
		0) cat >/dev/null ;;
		*) tail -n "$tail" ;;
		esac
		[ -n "$follow" ] || return 0
		# Each cat goes on where the last one stopped.
		while claim_is_live "$claims_dir/$1"; do
			sleep 0.2
			cat
		done
		cat
	} <"$host_dir/jobs/$1/log"
}
