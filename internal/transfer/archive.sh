# For scripts that unpack an upload's archive.
unset TAR_OPTIONS GZIP POSIXLY_CORRECT

# Prints "tar" if the host can unpack, and else an empty line.
report_tar() {
	case $(command -v gzip && tar --version 2>&1) in *"GNU tar"*) echo tar ;; *) echo ;; esac
}

# Unpacks an archive here, unless it is missing or empty, and removes it.
unpack() {
	[ ! -s "$1" ] || tar -xzPpf - -b 128 --no-same-owner --warning=no-timestamp <"$1"
	set -- "$1" $?
	rm -f "$1" && return "$2"
}
