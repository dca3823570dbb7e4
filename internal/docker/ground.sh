# shellcheck shell=sh disable=SC2154
# Takes: name, maybe_login, and bind sources as arguments.
echo "home $HOME"
docker container inspect --format 'container {{.Config.Image}}' "$name" 2>/dev/null
lock=$shared_dir/rollouts/$name
[ ! -d "$lock" ] || (flock -s -n 5) 5<"$lock" || echo locked
[ "${maybe_login:-$login}" = "$login" ] || getent passwd -- "$maybe_login" | awk -F : '$3 >= 1000 { print "login" }'
for source; do
	case $source in \~*) source=$HOME${source#\~} ;; esac
	said=$(stat -L -- "$source" 2>&1) || case $said in
	*"No such file or directory" | *"Not a directory") echo "missing $source" ;;
	*) echo "unseen $source" ;;
	esac
done
