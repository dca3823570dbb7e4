# follow_to_end CONTAINER READER [OPTIONS...] follows a log. Before Docker 23,
# following drops the last lines of a container that ends, so they are read again.
follow_to_end() {
	_container=$1
	shift
	_bytes=$({ "$@" --follow "$_container" | dd bs=65536 2>&4 >&3; } 4>&1 | sed -n 's/ byte.*//p')
	case $(docker container inspect --format '{{.ID}}' "$_container" 2>&1) in
	"$_container"*) "$@" "$_container" | tail -c "+$((_bytes + 1))" ;;
	*"No such"*) ;;
	*) return 1 ;;
	esac
} 3>&1
