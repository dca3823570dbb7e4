# shellcheck shell=sh disable=SC2154
# Functions for a build that gets the host's ssh key.
# Takes: key_file, and for build_with_key: image, dockerfile, build_label.

read_key() {
	ssh_prv_key='' ssh_pub_key=''
	case $key_file in
	"") for key in "$HOME/.ssh/id_rsa" "$HOME/.ssh/id_ed25519"; do [ ! -r "$key" ] || break; done ;;
	/*) key=$key_file ;;
	*/*) key=$HOME/${key_file#\~/} ;;
	*) key=$HOME/.ssh/$key_file ;;
	esac
	if [ -r "$key" ]; then
		ssh_prv_key=$(cat "$key")
		ssh_pub_key=$(cat "$key.pub" 2>/dev/null || ssh-keygen -y -P '' -f "$key" 2>/dev/null)
	elif [ -n "$key_file" ]; then
		fail "there is no key $key on the host; build_ssh_key in fleet.toml names it"
	else
		echo "fleet: no build key"
	fi
	export ssh_pub_key
}

# Prints the lines that only the private key has. OpenSSH's format begins alike in many keys, and holds the public key too.
print_secret_lines() {
	printf '%s\n' "$ssh_prv_key" | grep -oE '^[A-Za-z0-9+/]{64,}' | while read -r _line; do
		case $_line in b3BlbnNzaC1rZXk*) continue ;; esac
		case $ssh_pub_key in *"$_line"*) continue ;; esac
		printf '%s\n' "$_line"
	done
}

# Succeeds if its input has a part of the private key.
has_key() {
	print_secret_lines | { LC_ALL=C grep -qFf /dev/fd/8 <&9; } 8<&0
} 9<&0

# print_copy IMAGE PATH prints what lies at the path, as a tar file.
print_copy() {
	case $2 in
	/*) _path=$2 ;;
	*) _path=$(docker image inspect --format '{{.Config.WorkingDir}}' "$1")/$2 || return ;;
	esac
	_container=$(docker create --network none -e NVIDIA_VISIBLE_DEVICES=void --entrypoint none "$1") || return
	echo "$_container" >>"$project_dir/built"
	docker cp -L "$_container:$_path" - || docker export "$_container"
	_status=$?
	docker rm -v "$_container" >/dev/null
	return "$_status"
}

# Prints all that can have come into an image from another stage: its settings, its history, and what
# each COPY left, though a later step may have deleted it. Reading the whole image would take minutes.
print_imports() {
	docker image inspect "$1" && _history=$(docker history --no-trunc --format '{{.ID}} {{.CreatedBy}}' "$1") || return
	printf '%s\n' "$_history"
	if printf '%s\n' "$_history" | grep -q "^<missing> .*$build_label"; then
		print_copy "$1" / # the steps' own images have been pruned
		return
	fi
	printf '%s\n' "$_history" | sed -n 's/^\(sha256:[0-9a-f]*\) .*#(nop) COPY .*:[0-9a-f]\{64\} in \(.*[^ ]\) *$/\1 \2/p' | while read -r _step _target; do
		print_copy "$_step" "$_target" </dev/null || exit
	done
}

# Names the image only once it is seen not to hold the key. Until then it is dangling, and so is pruned if this is cut short.
tag_unless_it_has_key() {
	: >"$stage/unchecked"
	if { print_imports "$1" && rm "$stage/unchecked"; } | has_key; then
		echo "fleet: key in image"
		return 1
	elif [ -e "$stage/unchecked" ]; then
		echo "the image could not be searched for the host's private ssh key, and was removed"
		return 1
	fi
	docker tag "$1" "$image"
}

# Takes the arguments of docker build. Only the classic builder's stages can be found and removed.
build_with_key() {
	printf '%s\n' "$dockerfile" | (
		eval "$build_environment"
		export ssh_prv_key DOCKER_BUILDKIT=0
		exec docker build --iidfile "$stage/image-id" --file - "$@"
	) && tag_unless_it_has_key "$(cat "$stage/image-id")"
	_built=$?
	docker image ls -q --filter dangling=true --filter "label=$build_label" | xargs -r docker rmi >/dev/null
	return "$_built"
}
