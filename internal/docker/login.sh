# Takes: registry (empty for Docker Hub), user, password.
command -v docker >/dev/null || fail "Docker is not installed"
umask 077
# printf is built into the shell, so the password is on no command line.
output=$(printf '%s' "$password" | docker login --username "$user" --password-stdin -- ${registry:+"$registry"} 2>&1) || fail "$output"
printf '%s\n' "$output"
