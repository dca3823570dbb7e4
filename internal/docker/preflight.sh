# Takes: name, user, and bind sources as arguments.
lock=$shared_dir/rollouts/$name
[ ! -d "$lock" ] || (flock -s -n 5) 5<"$lock" || echo locked
[ "${user:-$login}" = "$login" ] || getent passwd -- "$user" | awk -F : '$3 >= 1000 { print "login" }'
for source; do
	case $source in \~*) source=$HOME${source#\~} ;; esac
	output=$(stat -L -- "$source" 2>&1) || case $output in
	*"No such file or directory" | *"Not a directory") echo "missing $source" ;;
	*) echo "hidden $source" ;;
	esac
done
