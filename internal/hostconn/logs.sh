# shellcheck shell=sh disable=SC2154
# Calls print_log for each argument, and puts its number before each line.
# Takes: follow.

number_lines() {
	if [ -n "$follow" ]; then
		# Some awks hold lines back until their input buffer is full.
		while IFS= read -r _line || [ -n "$_line" ]; do printf '%s %s\n' "$1" "$_line"; done
	else
		awk -v number="$1" '{ print number, $0 }'
	fi
}

print_numbered() {
	{ print_log "$2" || echo "$1" >&2; } | number_lines "$1"
}

_number=0
for _job; do
	if [ -n "$follow" ]; then
		print_numbered "$_number" "$_job" &
	else
		print_numbered "$_number" "$_job"
	fi
	_number=$((_number + 1))
done
wait
