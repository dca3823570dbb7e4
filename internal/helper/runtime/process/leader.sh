# shellcheck disable=SC2016
# Leads a bare job's session, and notes the exit code in case the supervisor has died by then.
# Takes the file for that, and a shell. The job's text comes on descriptor 3, where no other login can read it.
# Descriptor 4 stays open here, for whoever enters the job.
trap : HUP INT QUIT TERM
draft=$1
shift
"$@" -c '_text=$(cat <&3); exec 3<&- 4<&-; eval "${_text:-exit 125}"' "$1"
code=$?
echo "$code $(date +%s)" 1<>"$draft"
exit "$code"
