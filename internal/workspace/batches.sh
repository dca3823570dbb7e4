# Functions on the batches whose files lie in a project's folder.

# lock_out_clients SPOOL fails while a client follows the batch, and keeps others waiting.
lock_out_clients() {
	read -r _ _spool_id <"$1/id" && [ -d "$shared_dir/spools/$_spool_id" ] || return 0
	command exec 6<"$shared_dir/spools/$_spool_id" && flock -w 1 6 # one may just be leaving
}

# is_at_rest SPOOL succeeds if no task can start there while this shell lasts.
is_at_rest() {
	[ -s "$1/id" ] || return 0
	# A worker with no tasks may take some from other hosts.
	! grep -qs '^stands by' "$1/waiting" || (flock -s -n 4) 4<"$1/queue" || return 1
	# The queue twice, since a retry goes back there.
	lock_out_clients "$1" && [ -z "$(find "$1/queue" "$1/running" "$1/queue" -mindepth 1 | head -n 1)" ]
}

# leave_to_batch DEPLOY ends the script if a batch has come to need that deploy since its jobs were listed.
leave_to_batch() {
	for _spool in "$project_dir"/batches/*; do
		if grep -qsF "/deploys/${1##*/}" "$_spool/deploys" && ! is_at_rest "$_spool"; then
			echo kept
			exit 0
		fi
	done
}

# pack_records SPOOL puts the records of a batch that is at rest in one file. They still keep its tasks
# from running twice, and the next client unpacks them. A client of version 1 would not know that file.
pack_records() (
	read -r _version _ <"$1/id" && [ "$_version" = 2 ] && [ -n "$(find "$1/records" -type f | head -n 1)" ] || exit 0
	exec 3<"$1/records" && flock -w 50 3 && is_at_rest "$1" && cd "$1/records" || exit 0
	umask 077
	if { [ ! -e ../packed ] || cat ../packed; } >../packed.new && find . -type f -size +0 -exec grep -H '' {} + >>../packed.new &&
		sync ../packed.new && mv ../packed.new ../packed && sync ..; then
		find . -type f -exec rm -f {} +
	fi
	rm -f ../packed.new
) 2>/dev/null
