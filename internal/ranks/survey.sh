# shellcheck shell=sh disable=SC2154
# Says which machine this is, and what its addresses are.
echo "name $host_name"
echo "boot $(cat /proc/sys/kernel/random/boot_id)"
echo "${SSH_CONNECTION-}" | awk '{ print "ssh", $3 }'
if addresses=$(PATH=$PATH:/usr/sbin:/sbin ip -o addr show up scope global); then
	echo "$addresses" | awk '{ print "address", $4, $2 }'
else
	for address in $(hostname -I); do echo "address $address"; done
fi 2>/dev/null
exit 0
