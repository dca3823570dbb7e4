# shellcheck shell=sh disable=SC2154,SC2317
# Builds one image. Takes: command (compose_rendered, legacy_build or build_with_key)
# and its arguments, buildkit (1, or empty for the host's choice), wants_key.

# Compose 1 would put the values of build arguments on docker's command line.
legacy_build() (
	eval "$build_environment"
	exec docker build "$@"
)

# Compose 2 leaves the container of a step that failed, with the build's arguments in it.
note_build_containers() {
	while IFS= read -r line || [ -n "$line" ]; do
		case $line in " ---> Running in "*) echo "${line##* }" >>"$project_dir/built" ;; esac
		printf '%s\n' "$line"
	done
}

exec 2>&1 4>&1
enter_stage || exit 1
: >>"$project_dir/built"
: >"$stage/building"
[ -z "$wants_key" ] || read_key
[ -z "$buildkit" ] || export DOCKER_BUILDKIT="$buildkit"
export BUILDKIT_PROGRESS=plain
status=$({ { "$command" "$@" 2>&1 7>&-; echo $? >&7; } | note_build_containers >&4; } 7>&1)
rm -f "$stage/building"
leave_stage
# A client that fell silent has had its stage ended while this still ran.
[ -d "$stage" ] || prune_images "$project_dir"
exit "$status"
