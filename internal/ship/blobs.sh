# Prints an image's list of files, and the name, size and first bytes of each. No command of Docker's tells them but save.
# shellcheck disable=SC2016 # tar's shell expands it
docker image save "$1" | tar -xf - --to-command='if [ "$TAR_FILENAME" = manifest.json ]; then echo "manifest $(cat)"
else echo "file $TAR_FILENAME $TAR_SIZE $(od -An -tx1 -N4 | tr -d " ")"; fi'
