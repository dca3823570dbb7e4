# Prints the first of fleet's folders whose disk takes no more.

for dir in "$remote_dir" "$shared_dir"; do
	dir=$(nearest_dir "$dir")
	file=$dir/.fleet-room.$(od -An -N6 -tx1 /dev/urandom | tr -d ' \n')
	complaint=$(dd if=/dev/zero of="$file" bs=65536 count=1 conv=excl 2>&1)
	rm -f "$file"
	case $complaint in *"No space left"* | *"quota exceeded"*) echo "$dir" && break ;; esac
done
