# shellcheck shell=sh disable=SC2154
# Readies a host for the soak, as root. Takes: witness, cards (NODE:UUID ...), key, name, gpu (or empty).
# Prints files that exist for as long as the colleague's things do.
set -eu
mkdir -m 777 "$witness/runs" "$witness/cards" "$witness/uuids"
cp "$(command -v flock)" "$witness/flock"
index=0
for card in $cards; do
	echo "${card#*:}" >"$witness/uuids/$index"
	index=$((index + 1))
	install -m 666 /dev/null "$witness/cards/${card%:*}"
	ln "$witness/cards/${card%:*}" "$witness/cards/${card#*:}"
done
ssh-keygen -q -t ed25519 -N '' -f "$key"
# With closed homes, any mode would keep a secret.
chmod 755 /home/*

as_carol() { setpriv --reuid carol --regid carol --clear-groups "$@"; }
as_carol mkdir /tmp/carol /home/carol/.fleet
echo /tmp/carol /home/carol/.fleet

command -v docker >/dev/null || exit 0
if [ -n "$gpu" ]; then
	sed -i '1a "live-restore": true,' /etc/docker/daemon.json
	kill -HUP "$(cat /run/docker.pid)"
	until [ "$(docker info --format '{{.LiveRestoreEnabled}}')" = true ]; do sleep 0.1; done
fi
running=$(docker run -d --init --name "$name" --restart always --network none ${gpu:+--gpus "device=$gpu"} \
	-v "$witness:$witness" -v /home/carol:/home lab/base sh "$witness/job.sh" carol-container 86400 - - '')
idle=$(docker create --name carol_train_0 --network none -v carols:/data lab/base true)
dangling=$(docker commit "$idle")
echo "/var/lib/docker/containers/$running /var/lib/docker/containers/$idle /var/lib/docker/volumes/carols"
find /var/lib/docker/image -path "*/content/sha256/${dangling#*:}"
