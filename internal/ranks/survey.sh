# Says which machine this is, and what its addresses are.
printf '%s\n' "name $host_name" "boot $(cat /proc/sys/kernel/random/boot_id)"
echo "${SSH_CONNECTION-}" | awk '{ print "ssh", $3 }'
PATH=$PATH:/usr/sbin:/sbin ip -o addr show up scope global | awk '{ print "address", $4, $2 }' | grep . ||
	hostname -I | awk '{ for (i = 1; i <= NF; i++) print "address", $i }'
