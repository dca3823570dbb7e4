# shellcheck shell=sh
# Prints the address that a container's notebook is published on, and its token.
docker container inspect --format '{{range (index .HostConfig.PortBindings "8888/tcp")}}{{.HostIp}}{{end}}
{{range .Config.Env}}{{if eq (index (split . "=") 0) "JUPYTER_TOKEN"}}{{.}}{{end}}{{end}}' "$1"
