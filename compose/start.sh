# shellcheck shell=sh disable=SC2154,SC2034
# Starts one container and lasts as long as it does. A claim's keeper runs this.
# Takes: job_id, name, owner, service, image, image_slot, uuids, keep_terminal, main_port.

find_container() {
	docker ps -aq --no-trunc -f "label=fleet.job=$job_id"
}

create() {
	if [ -n "$keep_terminal" ]; then
		# "run -d" gives no terminal, without which a shell ends at once.
		export FLEET_CONTAINER_NAME="$name"
		with_networks compose_rendered up -d --no-deps "$service"
	else
		with_networks compose_rendered run -d -T --no-deps --service-ports --name "$name" "$service"
	fi
}

# Its last line is the name that the container got.
start() {
	enter_stage && use_deploy || return
	note_image "$image_slot" "$image"
	surveyed=$(survey)
	case $surveyed in *"(networks)"*) networks= ;; esac
	case $surveyed in *" $name "*) false ;; *"(names)"*) ;; *) false ;; esac || free_name || name=$name.$job_id
	limit=300
	create && printf '\n%s\n' "$name"
}

# Sets container, pid and, if it has ended, code. Fails unless it is this job's, with exactly its cards.
inspect() {
	said=$(docker container inspect --format '
{{.ID}} {{.State.Pid}} {{if .State.Running}}-{{else}}{{.State.ExitCode}}{{end}} {{index .Config.Labels "fleet.job"}} '\
"$cards_format" "$name" 2>&1) || return
	read -r container pid code job given <<-END
		${said##*"$newline"}
	END
	code=${code#-} said="Docker gave it the cards $given instead of $uuids"
	[ "$job" = "$job_id" ] || said="$name is another job's container"
	[ "$job $given" = "$job_id ${uuids:+0:$uuids;}" ]
}

# Sets code if the container ends within the second that timer measures.
watch_first_second() {
	[ -z "$code" ] || return
	wait "$timer"
	# Docker is asked only if the container's process is not to be seen.
	grep -qs "$container" "/proc/$pid/cgroup" && grep -qs '^State:.[^ZX]' "/proc/$pid/status" ||
		code=$(docker container inspect --format '{{if not .State.Running}}{{.State.ExitCode}}{{end}}' "$container")
}

newline='
'
if said=$(start 2>&1) && {
	sleep 1 >/dev/null 8<&- &
	timer=$! name=${said##*"$newline"}
	inspect
}; then
	watch_first_second
	if [ -n "$code" ]; then
		said=$(docker logs --tail 12 "$container" 2>&1 | tail -n 12)
		rm -f "$claims_dir/$job_id"
		report started "$container $name $code
$said"
	else
		address=
		[ -z "$main_port" ] || address=$(docker port "$container" "$main_port" 2>/dev/null | head -n 1)
		report started "$container $name${address:+$newline$address}"
		outlast "$container" "$pid"
	fi
else
	# Docker may still start what it created, so the claim stays until that is gone.
	for attempt in 1 2 3 4 5 6 7 8 9 10; do
		left=$(find_container) && [ -z "$left" ] && break
		docker rm -f "$left" >/dev/null || sleep 1
	done
	rm -f "$claims_dir/$job_id"
	report failed "$said"
fi
