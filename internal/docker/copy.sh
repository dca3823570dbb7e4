# shellcheck shell=sh
# A container that was started with --rm is gone once it stops. These make another like it.

# note_settings CONTAINER sets what create_copy needs.
note_settings() {
	_config=$(docker container inspect --format '{{json .Config}}' "$1") &&
		_rest=$(docker container inspect --format '"Image":{{json .Image}},"HostConfig":{{json .HostConfig}}'\
'{{with index .NetworkSettings.Networks (print .HostConfig.NetworkMode)}},"NetworkingConfig":{"EndpointsConfig":'\
'{ {{json $.HostConfig.NetworkMode}}:{"IPAMConfig":{{json .IPAMConfig}},"Aliases":{{json .Aliases}} } } }{{end}}' "$1") &&
		networks=$(docker container inspect --format '{{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}' "$1") || return
	# Of two "Image" keys Docker takes the last: the id, since the tag may have moved.
	settings="${_config%\}},$_rest}"
}

# create_copy NAME goes to Docker's API, as no command takes a container's settings whole.
create_copy() {
	# Input stays open until the answer is there, or Docker would take the request as cancelled.
	# Nothing more is written: on a closed socket that would end docker before it shows the answer.
	_asking=$(mktemp -d) || return
	_answer=$({
		printf 'POST /containers/create?name=%s HTTP/1.0\r\nHost: docker\r\nContent-Type: application/json\r\nContent-Length: %s\r\n\r\n%s' \
			"$1" "${#settings}" "$settings"
		while [ -d "$_asking" ]; do sleep 0.05; done
	} 2>/dev/null | {
		docker system dial-stdio 2>&1
		rmdir "$_asking"
	})
	case $_answer in
	"HTTP/1."?" 201 "*) ;;
	*) printf '%s\n' "$_answer" | tail -n 1 && return 1 ;;
	esac
	for _network in $networks; do
		docker network connect "$_network" "$1" >/dev/null 2>&1 # fails for the one that it is on
	done
	return 0
}
