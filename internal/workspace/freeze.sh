# shellcheck shell=sh disable=SC2154
# Moves the uploaded files to where jobs mount them. Takes: manifest, and the
# lasting folders to make as arguments.
enter_stage || exit 1
umask 077
mkdir -p "$deploy_dir" && printf '%s\n' "$manifest" >"$deploy_dir/manifest" && mv "$stage/linked" "$deploy_dir/files" || exit 1
# What a job may write to must not be a hard link into the store.
cp -pRP "$stage/copied/." "$deploy_dir/files" && chmod 755 "$deploy_dir/files" || exit 1
# Containers run as any user. The folders above these keep other logins out.
umask 0
for output; do
	[ -e "$output" ] || mkdir -p "$output" || exit 1 # it may be a file that a job wrote
done
