# shellcheck shell=sh disable=SC2154,SC2086
# Keeps a submission, and hands it to sbatch. Takes: group, number, the texts of its files, stage, deploy_dir, log,
# unset_flags (for env), and the numbers of abandoned submissions as arguments.
# Prints "submitted ID", "taken", "refused MESSAGE" or "unsure MESSAGE".

make_void() { : >"$1/void" && rm -f "$1/exports" "$1/script" "$1/stamps" "$1/names"; }

task_umask=$(umask)
umask 077
[ -z "$stage" ] || { [ -d "$stage" ] && mkdir -p "$deploy_dir/users" && touch "$deploy_dir/used" "$deploy_dir/users/kept"; } ||
	fail "the host stopped waiting for this client, and removed the upload"
mkdir -p "$host_dir/projects/$group" && cd -P "$host_dir/projects/$group" && new=$(mktemp -d "$PWD/.new.XXXXXX") || exit 1
trap 'rm -rf "$new"' EXIT
(
	cd "$new" && mkdir marks logs && printf '%s\n' "$record" >record && printf '%s' "$names" >names && printf '%s' "$exports" >exports &&
		printf '%s' "$script" >script && printf 'task_umask=%s\n%s' "$task_umask" "$library" >fleet.sh && date +%s >begun
) || exit 1
for abandoned; do make_void "$abandoned" || exit 1; done

# From here on, the client's going changes nothing.
trap '' HUP TERM PIPE
# A rename needs no lock, which the login nodes of a cluster may not share.
if ! mv -T "$new" "$number" 2>/dev/null; then
	[ -d "$number" ] || fail "cannot write to $PWD"
	echo taken
	exit 0
fi
cd "$number" || exit 1
(use_login_environment && slurm env $unset_flags sbatch --parsable --chdir="$PWD" --output="$log" --error="$log" --open-mode=append script) \
	>answer 2>&1 3<&-
code=$?
id=$(sed -n 's/^\([0-9][0-9]*\)\(;.*\)\{0,1\}$/\1/p' answer | tail -n 1)
if [ "$code" = 0 ] && [ -n "$id" ]; then
	echo "$id" >id.new && mv id.new id
	echo "submitted $id"
elif [ "$code" = 0 ] || [ "$code" = 124 ] || [ "$code" -gt 128 ] ||
	grep -qiE 'timed out|zero bytes|communication|connection|socket|unexpected|(send|receive|shutdown) failure' answer; then
	echo "unsure $(tail -n 5 answer)"
else
	make_void .
	echo "refused $(tail -n 5 answer)"
fi
