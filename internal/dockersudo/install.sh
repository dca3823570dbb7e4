# shellcheck shell=sh disable=SC2154
# Prints a folder whose docker and docker-compose are the text in $shim. Takes: version.
umask 077
dir=${XDG_CACHE_HOME:-$HOME/.cache}/fleet/sudo-docker-$version
mkdir -p "$dir" || exit
for name in docker docker-compose; do
	[ ! -x "$dir/$name" ] || continue
	new=$(mktemp "$dir/.XXXXXX") && printf '%s' "$shim" >"$new" && chmod 700 "$new" && mv "$new" "$dir/$name" || exit
done
printf '%s' "$dir"
