#!/bin/sh
# Stands in for docker where sudo runs only that program. sudo drops the variables
# that builds and containers are given, so whatever needs them is refused.
case ${0##*/}:${1-}:${2-} in
docker:container:run | docker:container:create | docker:image:build | docker:image:pull) ;;
docker:ps:* | docker:inspect:* | docker:container:* | docker:logs:* | docker:exec:* | docker:wait:* | docker:stop:* | docker:kill:* | \
	docker:rm:* | docker:rmi:* | docker:image:* | docker:images:* | docker:info:* | docker:version:* | docker:--version:* | docker:compose:version)
	PATH=${PATH#*:}
	exec sudo -n docker "$@"
	;;
docker-compose:version:* | docker-compose:--version:*)
	PATH=${PATH#*:}
	exec docker-compose "$@"
	;;
esac
echo "sudo runs only docker for this login, which is not enough to build or start; it takes the docker group, or sudo for every command" >&2
exit 1
