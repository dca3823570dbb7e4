sweep_stages
echo "login $login"
inventory all
for images in "$host_dir"/projects/*/*/images; do
	[ ! -d "$images" ] || echo has-run
done
for mark in "$shared_dir"/stopped/*; do
	echo "stopped ${mark##*/}"
done
