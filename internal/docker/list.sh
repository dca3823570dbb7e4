# shellcheck shell=sh disable=SC2154
sweep_stages
echo "login $login"
inventory all
for mark in "$shared_dir"/stopped/*; do
	echo "stopped ${mark##*/}"
done
