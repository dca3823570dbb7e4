# Starts SFTP behind the marker, where text from the login's rc files is dropped.
for server in /usr/lib/openssh/sftp-server /usr/libexec/openssh/sftp-server \
	/usr/lib/ssh/sftp-server /usr/libexec/ssh/sftp-server /usr/libexec/sftp-server /usr/lib/sftp-server; do
	[ ! -x "$server" ] || exec "$server"
done
exit 127
