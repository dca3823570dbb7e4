//go:build linux

package holders_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// useNamespaces has pam_namespace follow those lines for every later login.
func useNamespaces(t *testing.T, host *lab.Host, lines string) {
	t.Helper()
	host.Run(t, "root", `mkdir -p -m 0 /instances && printf '`+lines+`' >/etc/security/namespace.conf
		grep -q pam_namespace /etc/pam.d/sshd || echo 'session required pam_namespace.so' >>/etc/pam.d/sshd`)
}

func takeCard(u *user.User) { u.OK("run", "-d", "--", "sleep 1h") }

func TestLoginsWithTheirOwnVarTmp(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 3})[0]
	alice, bob, carol := newProject(t, "alice", host), newProject(t, "bob", host), newProject(t, "carol", host)
	everybody := []*user.User{carol, alice, bob}
	allShare := func(what string) {
		t.Helper()
		for _, u := range everybody {
			takeCard(u)
		}
		for _, u := range everybody {
			equal(t, what, cards(u), "carol alice bob")
		}
		alice.OK("ps").Says("running")
		for _, u := range everybody {
			u.OK("kill", "run")
		}
		equal(t, what+", afterwards", cards(alice), "free free free")
	}

	useNamespaces(t, host, `/var/tmp /instances/ user root,carol\n`)
	allShare("one for each login but carol")

	useNamespaces(t, host, `"/var/tmp/" /instances/ tmpfs\n/dev/shm /instances/shm- user carol\n`)
	host.Run(t, "root", "mount -o remount,hidepid=2 /proc")
	allShare("one for each session, their own /dev/shm, and hidepid")

	useNamespaces(t, host, `/var/tmp /instances/ user\n/dev/shm /instances/shm- user\n/run/lock /instances/lock- user\n`)
	equal(t, "with no folder to share", cards(alice), "unknown unknown unknown")
	alice.OK("availability").Says("shared_dir")
	alice.Fleet("doctor").Exits(1).Says("shared_dir").Omits("chmod")
	bob.OK("run", "--queue", "--name", "early", "--", "sleep 1h")

	host.Run(t, "root", `mkdir -m 777 /srv/fleet && echo 'shared_dir = "/srv/fleet"' >/etc/fleet.toml && chmod 644 /etc/fleet.toml`)
	allShare("the admin's folder") // bob's job would write its claim where nobody sees it
}

func TestAPrivateVarTmpThatNoFileTellsOf(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", host)
	restartSSHD := func(mounts string) {
		host.StopSSHD(t)
		host.Run(t, "root", `unshare --mount sh -c '`+mounts+` && exec "$(command -v sshd)"' </dev/null >/dev/null 2>&1`)
		user.Eventually(t, "sshd listens", func() bool { return host.Command("root", "test -s /run/sshd.pid").Run() == nil })
	}

	host.Run(t, "root", "mkdir -m 1777 /tmp/var && mount --bind /tmp/var /var/tmp && mkdir -m 1777 /var/tmp/inner")
	equal(t, "with a /var/tmp that is mounted from elsewhere", cards(alice), "free")
	restartSSHD("mount --rbind /var /var")
	equal(t, "in a namespace that has the same /var/tmp", cards(alice), "free")
	restartSSHD("mount --bind /var/tmp/inner /var/tmp")
	equal(t, "as under systemd's PrivateTmp", cards(alice), "unknown")
}
