# Prints a container as inventory does, and then its notebook's token.
docker container inspect --format "$container_format"'
{{range .Config.Env}}{{if eq (index (split . "=") 0) "JUPYTER_TOKEN"}}{{.}}{{end}}{{end}}' "$1"
