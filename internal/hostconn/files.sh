# Prints a line for each argument: the start of that file in base64, a dash if it cannot be read, or a dot if there is none.
# Takes: most_bytes. A path that is not whole begins at the login's folder.
cd "$host_dir" 2>/dev/null || exit 0
for name; do
	if [ ! -e "$name" ]; then printf .; elif [ -f "$name" ] && [ -r "$name" ]; then head -c "$most_bytes" "$name" | base64 | tr -d '\n'; else printf %s -; fi
	echo
done
