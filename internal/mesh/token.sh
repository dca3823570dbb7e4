# Makes a token, and prints its folder, the login and the host's names. Takes the job's id.
umask 077
dir=$host_dir/tokens/$1
mkdir -p "$dir" && true >"$dir/open" || exit 1
# shellcheck disable=SC2086 # the client's address and port, then the host's
set -- ${SSH_CONNECTION-}
printf '%s\0' "$dir" "$login" "$host_name" "${3-}"
