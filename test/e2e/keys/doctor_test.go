//go:build linux

package keys_test

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// diagnoses checks the first layer that fails on a host, and its fix.
func (s *scene) diagnoses(host string, code int, layer, fix string, flags ...string) {
	s.t.Helper()
	got := user.Decode[document](s.on(host, "doctor --json "+strings.Join(flags, " ")).Exits(code)).Hosts[0]
	if got.FailedLayer != layer || !strings.Contains(got.Hint, fix) {
		s.t.Errorf("%s: %q fails with the hint %q; want %q and %q", host, got.FailedLayer, got.Hint, layer, fix)
	}
}

func TestDoctorOnTheWayToAHost(t *testing.T) {
	s := newScene(t, lab.HostSpec{}, lab.HostSpec{SSHD: []string{"Subsystem sftp /missing"}})
	host, noSFTP := s.hosts[0], s.hosts[1]
	s.on(host.Name, "doctor").Exits(0).Says("1 of 1 host ready", "no Docker on "+host.Name)
	s.diagnoses("nowhere9", 3, "name", "spelling")
	s.diagnoses(host.Name+":2", 3, "route", "sshd listens")
	s.diagnoses(host.Name, 3, "route", "spelling", "-J nowhere9")
	s.diagnoses("nobody@"+host.Name, 3, "login", "-l")
	noSFTP.Run(t, "root", "rm -f /usr/lib/openssh/sftp-server")
	s.diagnoses(noSFTP.Name, 1, "sftp", "sftp-server")

	host.Run(t, "root", "mkdir -m 755 /var/tmp/fleet")
	s.diagnoses(host.Name, 1, "claims", "chmod 777")
	host.Run(t, "root", "rmdir /var/tmp/fleet; mkdir /home/alice/.fleet; mount -t tmpfs -o size=1m,uid=2001 none /home/alice/.fleet")
	s.diagnoses(host.Name, 1, "disk", "remote_dir")
	host.Run(t, "alice", "echo exit >.bashrc")
	s.diagnoses(host.Name, 1, "login", "rc file")

	s.Write("known_hosts", "")
	s.diagnoses(host.Name, 3, "host key", "--accept-new")
	s.Write("known_hosts", host.Name+" "+noSFTP.Run(t, "root", "cat /etc/ssh/ssh_host_ed25519_key.pub"))
	s.diagnoses(host.Name, 3, "host key", "ssh-keygen")
	s.Write("ssh_config", "RevokedHostKeys /dev/null\n"+s.Read("ssh_config"))
	s.diagnoses(host.Name, 3, "host key", "ssh -v")
}

func TestDoctorOnGPUHosts(t *testing.T) {
	s := newScene(t,
		lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposePlugin},
		lab.HostSpec{GPUs: 1, Docker: true, Compose: lab.ComposeV1, NoToolkit: true},
		lab.HostSpec{GPUs: 1})
	sound, other, bare := s.hosts[0], s.hosts[1], s.hosts[2]
	const files = "find /home /tmp /var/tmp | sort; docker ps -aq"
	before := sound.Run(t, "root", files)
	other.SetFault(t, lab.OldDriver)

	shown := s.OnTerminal(s.line(set(s.hosts...)+",nowhere9", "doctor")...).Wait().Exits(1)
	shown.Says("418.87.01*", "driver versions differ: 595.71.05 on", "toolkit: Docker cannot give", "NAME", "2 of 4 hosts ready").Omits("docker versions differ")
	equal(t, "Compose versions differ", strings.Contains(shown.Stdout, "compose versions differ"), lab.HasCompose(lab.ComposeV1))
	table := ansi.Strip(shown.Stdout[strings.LastIndex(shown.Stdout, "HOST"):])
	t.Log("\n" + table)
	for _, row := range strings.Split(table, "\r\n")[:5] {
		if len(row) > 80 {
			t.Errorf("a row is wider than the terminal: %s", row)
		}
	}
	equal(t, "what doctor leaves", sound.Run(t, "root", files), before)

	states := func(host *lab.Host) (all []string) {
		for _, check := range user.Decode[document](s.on(host.Name, "doctor --json").Exits(0)).Hosts[0].Checks[4:10] {
			all = append(all, check.Layer+" "+check.State)
		}
		return all
	}
	equal(t, "a sound host", strings.Join(states(sound), ", "), "sftp ok, docker ok, compose ok, driver ok, toolkit ok, claims ok")
	equal(t, "a host without Docker", strings.Join(states(bare), ", "), "sftp ok, docker absent, compose skipped, driver ok, toolkit skipped, claims ok")

	bare.SetCard(t, 0, func(card *lab.Card) { card.Lost = true })
	s.on(bare.Name, "doctor").Exits(0).Says("fallen off the bus").Omits("modprobe")
	bare.SetCard(t, 0, func(card *lab.Card) { card.Lost = false })
	for fault, fix := range map[lab.Fault]string{lab.DriverMismatch: "upgraded", lab.NotLoaded: "modprobe"} {
		bare.SetFault(t, fault)
		s.diagnoses(bare.Name, 1, "driver", fix)
	}
	bare.SetFault(t, lab.Hang)
	s.diagnoses(bare.Name, 1, "driver", "hangs", "--connect-timeout 5")
	other.Run(t, "root", "umount /usr/bin/docker-compose; rm /usr/bin/docker-compose")
	s.diagnoses(other.Name, 1, "compose", "docker-compose-plugin")
	sound.Run(t, "root", "sed -i '/^docker:/s/alice,//' /etc/group")
	s.diagnoses(sound.Name, 1, "docker", "docker group")
	other.StopDocker(t)
	s.diagnoses(other.Name, 1, "docker", "systemctl start")
}
