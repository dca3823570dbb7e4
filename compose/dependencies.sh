# shellcheck shell=sh disable=SC2154
# Starts the services in "$@", and leaves alone those that exist: jobs may use them.
# Takes: conditions, a list of SERVICE:healthy and SERVICE:completed.
enter_stage && use_deploy && make_shared_dir || exit 1
networks_exist || with_networks compose_rendered up --no-start --no-recreate "$@" >&2 || exit 1
compose_rendered up -d --no-recreate "$@" >&2 || exit 1

for condition in $conditions; do
	service=${condition%:*}
	for container in $(docker ps -aq -f "label=com.docker.compose.project=$compose_project" \
		-f "label=com.docker.compose.service=$service" -f label=com.docker.compose.oneoff=False); do
		while :; do
			state=$(docker inspect --format '{{.State.Status}} {{.State.ExitCode}} {{if .State.Health}}{{.State.Health.Status}}{{end}}' "$container")
			case ${condition#*:}:$state in
			"healthy:running "*" healthy" | "completed:exited 0 "*) break ;;
			healthy:running*starting | completed:running*) sleep 0.3 ;;
			*) fail "$(docker logs --tail 10 "$container" 2>&1)
$service has not become ${condition#*:}" ;;
			esac
		done
	done
done
