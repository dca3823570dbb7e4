# shellcheck shell=sh
# Fills the tmpfs at $disk. It is shrunk first, so that this takes little memory.
tries=0
until mount -o "remount,size=$(($(df -k --output=used "${disk:?}" | tail -n 1) + 256))k" "$disk"; do
	[ $((tries += 1)) -lt 20 ] || exit 1 # something is writing to it
done
head -c 64M /dev/zero 2>/dev/null >"$disk/.filler"
[ -e "$disk/.filler" ]
