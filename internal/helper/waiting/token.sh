# Says whose the token in a folder is. Takes: dir, key (of the host that asks), and action (peek, take or remove).
# A rename is atomic, also over NFS. With no folder above, the disk may be away, and nothing is known.
[ -d "${dir%/*}" ] || exit 1
case $action in
take) mv "$dir/open" "$dir/$key" 2>/dev/null ;;
remove) rm -f "$dir/$key" && rmdir "$dir" ;;
esac
# A listing, since NFS may remember a name that has gone.
if [ -d "$dir" ]; then names=$(ls "$dir") || exit 1; else names=gone; fi
case $names in
"$key") echo "token mine" ;;
"" | open*) echo "token open" ;;
*) echo "token taken" ;;
esac
