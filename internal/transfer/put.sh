# shellcheck disable=SC2016
# Tells what the host has, unpacks archives in private folders, and renames what those hold. They go when the client does.
# Takes: to, in_home, renames (file, folder or empty), dry_run, staging (the private folders' name),
# stamps (gzip in base64), and as arguments "." and the folders that the files lie in.

# Prints a letter for each folder: d, g with the setgid bit, or - for none.
describe_folders() {
	kinds=''
	for folder; do
		if [ -d "./$folder" ]; then
			if [ -g "./$folder" ]; then kinds=${kinds}g; else kinds=${kinds}d; fi
		elif [ -e "./$folder" ] || [ -L "./$folder" ]; then
			fail "${dir%/}/$folder is there already, and is not a folder"
		else
			kinds=$kinds-
		fi
	done
	echo "$kinds"
}

# Makes the private folder for archives in the first folder that allows it, and prints that one's index.
make_scratch() {
	index=0
	for scratch; do
		[ -w "./$scratch" ] && mkdir -m 700 "./$scratch/$staging" 2>/dev/null && break
		index=$((index + 1))
	done
	echo "$index"
}

# For each stamp, "MODE SIZE TIME ./NAME", that a file of the login's matches, prints the start of that file's digest.
# Then prints a digit for each stamp: 1 if it matches. Each of the two lists ends with a dot.
compare_files() {
	stamps=$(printf %s "$stamps" | base64 -d | gzip -d) || stamps=''
	{
		printf '%s\n\n' "$stamps"
		printf %s "$stamps" | cut -d ' ' -f 4- | tr '\n' '\0' | xargs -0 -r stat -c '%u %f %s %Y %n' 2>/dev/null
	} | DIR=${dir%/} DIGEST='tr "\n" "\0" | xargs -0 -r sha256sum | tr -d "\\\\" | cut -c 1-12' awk -v login="$(id -u)" '
		$0 == "" { listed = 1; next }
		!listed { number[login " " $0] = ++count; next }
		$2 !~ /^[8a]...$/ { special = ENVIRON["DIR"] substr($0, index($0, "./") + 1); exit }
		$0 in number { same[number[$0]] = 1; print substr($0, index($0, "./")) | ENVIRON["DIGEST"] }
		END {
			close(ENVIRON["DIGEST"])
			if (special) { print special " is there already, and is not a file" | "cat >&2"; exit 1 }
			print "."
			for (i = 1; i <= count; i++) printf "%d%s", (i in same), (i % 4096 ? "" : "\n")
			print "\n."
		}'
}

# Renames all that a private folder holds to the folder above it.
publish() (
	cd -P "$1" || exit
	for hidden in ./.[!.]* ./..?*; do
		if [ -e "$hidden" ] || [ -L "$hidden" ]; then mv -f "$hidden" .. || exit; fi
	done
	set -- ./*
	if [ -e "$1" ] || [ -L "$1" ]; then mv -f "$@" ..; fi
)

serve() {
	while message=$(receive) && unpack "./$scratch/$staging/$staging"; do
		if [ "$message" = publish ]; then
			for folder; do [ ! -d "./$folder/$staging" ] || { publish "./$folder/$staging" && echo; } || return; done
			return 0
		fi
		echo unpacked
	done
	return 1
}

clean_up() {
	for _ in 1 2 3; do
		for folder; do [ ! -d "./$folder/$staging" ] || printf './%s\0' "$folder/$staging"; done | xargs -0 -r rm -rf 2>/dev/null && return
		sleep 1 # the SFTP server may still be writing
	done
}

trap '' HUP PIPE
printf '%s\n' "$HOME" "$PWD"
case $in_home:$to in
1:*) to=$HOME/$to ;;
:/*) ;;
*) to=$PWD/$to ;;
esac
if [ ! -d "$to" ] && { [ -e "$to" ] || [ -L "$to" ]; }; then
	[ "$renames" = file ] || fail "$to is there already, and is not a folder"
	[ -f "$to" ] || [ -L "$to" ] || fail "$to is there already, and is not a file"
fi
if [ -d "$to" ] || [ -z "$renames" ]; then
	dir=$to
	echo into
else
	dir=${to%/*}/ stamps=''
	set -- .
	echo as
fi
[ -z "$dry_run" ] || exit 0
{ [ -d "$dir" ] || mkdir -p "$dir"; } || exit
cd -P "$dir" 2>/dev/null || fail "$dir: Permission denied"
describe_folders "$@"
make_scratch "$@"
report_tar
compare_files && serve "$@"
status=$?
clean_up "$@"
exit "$status"
