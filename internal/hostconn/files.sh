# Prints a line for each argument that exists: its number from 0, and then the start of the file in base64, or a dash.
# Takes: most_bytes. A path that is not whole begins at the login's folder.
cd "$host_dir" 2>/dev/null || exit 0
index=0
for name; do
	if [ -f "$name" ] && [ -r "$name" ]; then
		echo "$index $(head -c "$most_bytes" "$name" | base64 | tr -d '\n')"
	elif [ -e "$name" ]; then
		echo "$index -"
	fi
	index=$((index + 1))
done
