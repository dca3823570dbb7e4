# shellcheck shell=sh disable=SC2154
# Prints a folder whose docker and docker-compose are the text in $stand_in. Takes: version.
umask 077
dir=${XDG_CACHE_HOME:-$HOME/.cache}/fleet/sudo-docker-$version
mkdir -p "$dir" || exit
for name in docker docker-compose; do
	[ ! -x "$dir/$name" ] || continue
	new=$(mktemp "$dir/.XXXXXX") && printf '%s' "$stand_in" >"$new" && chmod 700 "$new" && mv "$new" "$dir/$name" || exit
done
printf '%s' "$dir"
