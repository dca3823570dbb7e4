# shellcheck shell=sh disable=SC2154,SC2034
# One bare job, for a claim's keeper. Takes what start_bare takes, name, and staged.
work_dir=${work_dir:-$HOME}
if { [ -z "$staged" ] || { enter_stage && use_deploy; }; } && start_bare; then
	[ -z "$staged" ] || leave_stage
	report started "$job_id $name$(! logout_kills_jobs || echo " logout-kills")"
	(until flock -s -w 3600 3; do refresh_claim; done) 3<"$claims_dir/$job_id" 8<&- &
	finish_bare
else
	report failed "cannot write to $host_dir/jobs"
fi
