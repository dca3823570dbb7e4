# Tells whether the host can unpack, and lists the store if files can be linked to it. Takes: dir, store, archive.
cd "$dir" || exit
report_tar
[ -d "$store" ] && command -v gzip >/dev/null || exit 0
true >"$archive.test" && ln "$archive.test" "$store/"
linked=$?
rm -f "$archive.test" "$store/$archive.test"
[ "$linked" = 0 ] && cd "$store" || exit 0
# Of each name, 8 digits of the path's hash and 8 of the digest: whole ones would cost a new connection round trips.
find . -type f -exec stat -c '%n %s %a' {} + | cut -c 3-10,27-35,60- | gzip -2
