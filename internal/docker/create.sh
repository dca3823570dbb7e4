# shellcheck shell=sh disable=SC2154
# Takes: env_file (its text), env_exports (sh), gpu_request.

# create_container NAME ARGUMENTS... creates a container, and checks that it has exactly its cards.
create_container() {
	_name=$1
	shift
	printf %s "$env_file" | (
		eval "$env_exports"
		docker create --name "$_name" --env-file /dev/stdin "$@" >/dev/null
	) || return
	_given=$(docker container inspect --format \
		'{{range .HostConfig.DeviceRequests}}{{if or (eq .Driver "" "nvidia") (eq (printf "%.11s" (join .DeviceIDs "")) "nvidia.com/")}}{{.Count}}:{{join .DeviceIDs ","}};{{end}}{{end}}' "$_name") || return
	[ "$_given" = "$gpu_request" ] || {
		echo "Docker gave it the cards $_given instead of $gpu_request" >&2
		return 1
	}
}
