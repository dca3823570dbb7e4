# Forgets the tasks that are its arguments, and empties a submission that has no other.
cd "$host_dir/projects" || exit 1
for task; do
	echo 1 >"${task%/*}/marks/${task##*/}.cleaned" || exit 1
	printf '%s\0%s.scratch\0' "${task%/*}/logs/${task##*/}" "${task%/*}/logs/${task##*/}"
done | xargs -0 rm -rf
for task; do echo "${task%/*}"; done | sort -u | while read -r dir; do
	[ "$(find "$dir/marks" -name '*.cleaned' | wc -l)" -ge "$(wc -l <"$dir/names")" ] || continue
	case $dir in
	*/slurm/run-*) rm -rf "${dir%/*}" ;;
	*) (cd "$dir" && : >cleaned && rm -rf exports script fleet.sh stamps logs answer) ;;
	esac
done
