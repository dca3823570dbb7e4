# Prints three fields that each end in a zero byte: the system and CPU, "gzip" if the host has it,
# and the first folder in which programs may run. It writes nothing.

may_execute() {
	case ,$(findmnt -n -o OPTIONS -T "$(nearest_dir "$1")" 2>/dev/null | tail -n 1), in *,noexec,*) return 1 ;; esac
	_folder=$1
}

_folder='' _gzip=''
in_helper_dirs may_execute
! command -v gzip >/dev/null || _gzip=gzip
printf '%s\0' "$(uname -sm)" "$_gzip" "$_folder"
