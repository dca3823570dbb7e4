# shellcheck shell=sh
# Starts the registry whose files are in $dir.
cd "${dir:?}" || exit
setsid --fork sh -c 'echo $$ >pid && exec docker-registry serve config.yml' </dev/null >>log 2>&1
