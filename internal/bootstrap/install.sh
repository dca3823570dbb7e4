# Checks an upload, and gives it its digest for a name. Takes: part, the file; part.gz if packed; digest.
trap 'rm -f "$part" "$part.gz"' EXIT
[ -z "$packed" ] || gzip -dc <"$part.gz" >"$part" || exit 1
command -v sha256sum >/dev/null || fail "there is no sha256sum on the host; it comes with coreutils"
has_digest "$part" "$digest" || fail "what arrived is not what was sent"
chmod 700 "$part" || exit 1
# Called with no command, the helper ends with 2.
output=$("$part" --helper 2>&1)
[ $? = 2 ] || fail "it does not run there: ${output##*"$part": }"
mv -f "$part" "${part%/*}/$digest"
