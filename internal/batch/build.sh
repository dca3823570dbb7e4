# shellcheck shell=sh disable=SC2154
# Builds or pulls an image that the host lacks. Takes: image, and context and label for a build.
exec 2>&1
! docker image inspect "$image" >/dev/null 2>&1 || exit 0
[ -n "$context" ] || exec docker pull "$image"
enter_stage || exit 1
: >>"$project_dir/built"
BUILDKIT_PROGRESS=plain docker build --force-rm --label "$label" --tag "$image" "$context"
