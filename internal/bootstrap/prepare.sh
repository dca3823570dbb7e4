# Makes the helper's folder. Takes: folder.
umask 077
mkdir -p "$folder" || exit 1
is_own_dir "$folder" || fail "$folder is a link, or another login's"
chmod 700 "$folder" || exit 1
remove_cut_uploads "$folder"
