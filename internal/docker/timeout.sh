# shellcheck shell=sh disable=SC2154,SC2317
# Stops the job's container when its time is up. Takes: job_id, time_allowed.
time_out() {
	for _container in $(docker ps -q --no-trunc -f "label=fleet.job=$job_id"); do
		mkdir "$shared_dir/stopped/$_container.timed-out"
		docker stop "$_container"
	done
}
after_timeout "$time_allowed" time_out
