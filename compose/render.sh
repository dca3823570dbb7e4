# shellcheck shell=sh disable=SC2154,SC2034
# Prints the Compose command, Docker's runtimes if they matter, and the rendered
# project. Takes Compose's -f options as arguments.
if docker compose version >/dev/null 2>&1; then
	compose_command="docker compose"
elif command -v docker-compose >/dev/null; then
	compose_command=docker-compose
else
	exit 127
fi
text=$(compose "$@" config) || exit 1
echo "$compose_command"
case $text in
*"runtime: "*) docker info --format '{{range $name, $_ := .Runtimes}}{{$name}} {{end}}' 2>/dev/null | head -n 1 | tr -d '\n' ;;
esac
printf '\n%s\n' "$text"
