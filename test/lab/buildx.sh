#!/bin/sh
# Buildx as a host sees it. A build that does not know its version says 0.0.0, which Compose refuses as too old.
if [ "${1-}" = docker-cli-plugin-metadata ]; then
	/usr/libexec/docker/buildx "$@" | sed 's/v0\.0\.0+unknown/v0.17.0/'
else
	exec /usr/libexec/docker/buildx "$@"
fi
