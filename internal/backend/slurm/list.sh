# shellcheck disable=SC2231,SC2094
# Lists submissions, with one call of squeue. Takes: group (or empty for all that are not cleaned),
# and the folders to leave out as arguments.
printf 'login %s\nnow %s\n' "$login" "$(date +%s)"
cd "$host_dir/projects" 2>/dev/null || exit 0
echo "projects $(pwd -P)"
settled=" $* "
set --
for dir in ${group:-*/*/slurm/*}/[0-9]*; do
	case $settled in *" $dir "*) continue ;; esac
	[ ! -s "$dir/record" ] || { [ -z "$group" ] && [ -e "$dir/cleaned" ]; } || set -- "$@" "$dir"
done
[ $# -gt 0 ] || exit 0

# In this order, a job that has an id and is not in the queue has ended, and has left all the marks that it will.
for dir; do { read -r id <"$dir/id"; } 2>/dev/null && echo "id $dir $id"; done
queue=$(print_queue 2>&1) || { echo "silent $? $(printf '%s\n' "$queue" | tail -n 1)" && queue=; }
printf '%s\n' "$queue" | sed -n 's/^[0-9]/queue &/p'
ends=$(printf '%s\n' "$queue" | grep -E "^[^|]*\|[^|]*\|($bad_ends)\|")
for dir; do (
	cd "$dir" || exit
	# Slurm forgets an ended job after some minutes.
	case $ends in *"/$dir"*) true >>seen && printf '%s\n' "$ends" | grep "/$dir\$" | cut -d '|' -f 1-3 | grep -vxFf seen >>seen ;; esac
	echo "submission $dir"
	[ ! -e void ] || echo void
	grep -sH '' record begun names seen
	find marks -type f -exec grep -sH '' {} +
	for mark in marks/*.run; do # a task that is killed for memory may get no time to say so
		mark=${mark%.run}
		[ -e "$mark.end" ] || ! tail -c 2000 "logs/${mark#*/}" | grep -qaE 'error: .*(job memory limit|oom.kill event)' || echo "$mark.why:OUT_OF_MEMORY"
	done
) 2>/dev/null; done
exit 0
