# Takes: grace (seconds), ids (words for scancel), and the tasks to mark as arguments.
cd "$host_dir/projects" || exit 1
# The marks come first: a task that starts on a card which this frees ends at once.
for task; do
	echo "$grace" >"${task%/*}/marks/${task##*/}.stop"
done
[ -n "$ids" ] || exit 0
set -f
# Its variables would narrow what it cancels. It fails for a job that has just ended, so the queue tells how it went.
# shellcheck disable=SC2086 # words
slurm env -u SCANCEL_ACCOUNT -u SCANCEL_NAME -u SCANCEL_PARTITION -u SCANCEL_QOS -u SCANCEL_STATE -u SCANCEL_INTERACTIVE scancel --quiet $ids
exit 0
