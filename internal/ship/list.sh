# Prints a host's processor and image store, and the id and layers of each of its images.
docker info --format 'engine {{.Architecture}} {{.DriverStatus}}' || exit
images=$(docker image ls -aq --no-trunc) || exit
# An image may go meanwhile.
printf '%s\n' "$images" | sort -u | xargs -r docker image inspect --format 'image {{.ID}} {{join .RootFS.Layers " "}}' 2>/dev/null
exit 0
