cd "$host_dir/images" 2>/dev/null || exit 0
# A younger one may be that of a launch which has yet to write its job's record.
find . -maxdepth 1 -name 'sif-*.sif' -mmin +60 | while read -r file; do
	id=$(basename "$file" .sif)
	grep -qsrF -e "$id" ./*.name ../records ../projects/*/*/batches || rm -f "$file"
done
