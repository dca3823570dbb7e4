# shellcheck shell=sh disable=SC2154
# One container of an image, for a claim's keeper.
# Takes: job_id, name, owner, image, staged, and create_container's arguments.
start() {
	[ -z "$staged" ] || { enter_stage && use_deploy && note_image run "$image"; } || return
	free_name || name=$name.$job_id
	create_container "$name" "$@" && docker start "$name" >/dev/null
}

said=$(start "$@" 2>&1)
status=$?
found=$(docker ps -a --no-trunc -f "label=fleet.job=$job_id" --format '{{.ID}} {{.Names}}')
if [ "$status" = 0 ]; then
	report started "$found"
	outlast "${found%% *}"
else
	[ -z "$found" ] || docker rm -f "${found%% *}" >/dev/null
	rm -f "$claims_dir/$job_id"
	report failed "$said"
fi
