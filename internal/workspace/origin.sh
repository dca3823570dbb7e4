# shellcheck shell=sh disable=SC2154
# Takes: origin_id, origin and moved_from, which may be empty.

# note_origin PROJECT_DIR records which folder a project came from. Each fresh clone adds one, so the oldest go.
note_origin() (
	[ -n "$origin_id" ] || exit 0
	umask 077
	mkdir -p "$1/origins" && cd "$1/origins" || exit
	printf '%s\n' "$origin" >".$$" && mv -f ".$$" "$origin_id" || exit
	[ -z "$moved_from" ] || rm -f "$moved_from"
	set -- *
	# shellcheck disable=SC2012 # the names are digests
	[ $# -le 20 ] || ls -t | tail -n +21 | xargs rm -f
)
