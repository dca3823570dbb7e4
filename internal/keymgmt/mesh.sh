# Describes a host as a member of a mesh. Takes: folder (below ~/.ssh), joins (to make its key if it has none).
umask 077
dir=$HOME/.ssh/$folder

# Hosts that share a home race to make the key, and the link lets one win.
make_key() {
	mkdir -p "$dir" && work=$(mktemp -d "$dir/.new.XXXXXX") || exit 1
	trap 'rm -rf "$work"' EXIT
	trap 'exit 1' HUP TERM
	ssh-keygen -q -t ed25519 -N '' -C fleet-mesh -f "$work/id" || exit 1
	ln "$work/id" "$dir/id" 2>/dev/null || [ -e "$dir/id" ] || mv "$work/id" "$dir/id" || exit 1
}

# print_host_keys ADDRESS PORT asks the sshd that the client has checked, since its keys may lie anywhere.
# The files serve where the host cannot reach that address itself.
print_host_keys() {
	ssh-keyscan -T 5 -p "$2" "$1" 2>/dev/null | grep -v '^#' | cut -d ' ' -f 2- | grep . && return
	{
		cat /etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf | awk 'tolower($1) == "hostkey" { print $2 ".pub" }'
		ls /etc/ssh/ssh_host_*_key.pub
	} 2>/dev/null | sort -u | xargs -r cat 2>/dev/null
}

command -v ssh >/dev/null && command -v ssh-keygen >/dev/null || exit 127
[ -z "$joins" ] || [ -e "$dir/id" ] || make_key
[ -z "$joins" ] || : >"$dir/used-by.$(uname -n)"
[ ! -e "$dir/id" ] || { printf 'key ' && ssh-keygen -y -P '' -f "$dir/id"; } || exit 1
# shellcheck disable=SC2086 # the client's address and port, then the host's
set -- $SSH_CONNECTION
printf '%s\n' "login $(id -un)" "name $(uname -n)" "address $3" "port $4"
print_host_keys "$3" "$4" | sed 's/^/hostkey /'
