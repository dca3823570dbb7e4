//go:build linux

package keys_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

// moveHostKey restarts sshd with a new key that its configuration does not name. The files in /etc/ssh name that
// key only until the scene is configured.
func moveHostKey(s *scene, host *lab.Host) {
	const public = "/etc/ssh/ssh_host_ed25519_key.pub"
	host.Run(s.t, "root", "ssh-keygen -q -t ed25519 -N '' -f /root/host_key && mv "+public+" /root/stale && cp /root/host_key.pub "+public)
	s.configure("")
	host.Run(s.t, "root", "mv /root/stale "+public)
	host.StopSSHD(s.t)
	host.StartSSHD(s.t, "-h /root/host_key")
}

func TestMeshTrustsTheKeyThatSSHDReallyHas(t *testing.T) {
	s := newScene(t, lab.HostSpec{}, lab.HostSpec{})
	moveHostKey(s, s.hosts[1])
	s.all("keys mesh").Exits(0).Says("2 hosts can log in")
	equal(t, "the login", s.hosts[0].Run(t, "alice", "ssh -o BatchMode=yes "+s.hosts[1].Name+" id -un"), "alice")

	// Now the host itself cannot tell.
	s.hosts[1].Run(t, "root", "rm /usr/bin/ssh-keyscan")
	s.all("keys mesh").Exits(0).Says("2 hosts can log in")
}
