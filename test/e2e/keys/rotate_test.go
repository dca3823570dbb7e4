//go:build linux

package keys_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// rotated checks that the hosts have the current key, and nothing else.
func (s *scene) rotated(old string, hosts ...*lab.Host) {
	s.t.Helper()
	key := s.publicKey()
	equal(s.t, "the key is the old one", key == old, false)
	equal(s.t, "files", s.sh("ls -A "+s.keyFile("")), "hosts.json\nid_fleet\nid_fleet.pub\nlock")
	for _, host := range hosts {
		lines := authorized(s.t, host)
		if strings.Count(lines, "\n") != 1 || !strings.Contains(lines, key) {
			s.t.Errorf("%s has, in place of the new key alone:\n%s", host.Name, lines)
		}
	}
}

// holdingHead holds up the nth script from when ~/hold says n. Each script is read by head, and then sets LC_ALL.
// An rc file could not count them, since a spare shell may go unused.
const holdingHead = `if [ -e ~/hold ] && [ "$LC_ALL" != C ]; then
	echo >>~/scripts
	if [ "$(wc -l <~/scripts)" = "$(cat ~/hold)" ]; then : >~/held; while [ -e ~/hold ]; do sleep 0.05; done; exit; fi
fi`

func TestARotationKilledAtAnyStep(t *testing.T) {
	t.Parallel()
	const steps = 6 // the commands that a rotation runs on a host
	for step := 1; step <= steps+1; step++ {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			s := newScene(t, lab.HostSpec{}, lab.HostSpec{})
			slow := s.hosts[1]
			slow.Before(t, "head", holdingHead)
			s.all("keys setup").Exits(0)
			old := s.publicKey()
			leaveOnlyFleetsKeys(t, s.hosts...)
			s.configure("IdentitiesOnly yes")

			slow.Run(t, "alice", fmt.Sprintf("echo %d >hold", step))
			rotation := s.Start(s.line(set(s.hosts...), "keys rotate")...)
			user.Eventually(t, "the rotation is held up", func() bool {
				_, err := os.Stat(slow.Path("/home/alice/held"))
				return err == nil || rotation.Ended()
			})
			equal(t, "it has ended by itself", rotation.Ended(), step > steps)
			if step <= steps {
				s.all("keys revoke").Exits(1).Says("another 'fleet keys'")
				rotation.Signal([]os.Signal{syscall.SIGKILL, syscall.SIGINT}[step%2]).Wait()
				slow.Run(t, "alice", "rm hold")
				s.plainSSH(s.hosts...)
				s.all("availability").Exits(0)
				s.all("keys rotate").Exits(0)
			}
			s.rotated(old, s.hosts...)
		})
	}
}

func TestARotationWaitsForEveryRegisteredHost(t *testing.T) {
	s := newScene(t, lab.HostSpec{}, lab.HostSpec{}, lab.HostSpec{}, lab.HostSpec{})
	named, missed, late, never := s.hosts[0], s.hosts[1], s.hosts[2], s.hosts[3]
	s.on(named.Name, "keys setup").Exits(0)
	// Only a config that later commands are not given knows this name.
	otherConfig := "Host far\nHostName " + missed.Name + "\nUserKnownHostsFile " + s.Path("known_hosts") + "\n"
	s.Write("other_config", otherConfig)
	s.OK("on", "far", "-F", "other_config", "keys", "setup")
	old := s.publicKey()
	leaveOnlyFleetsKeys(t, named, missed)
	named.Run(t, "alice", `sed -i 's/^/no-pty,environment="A=b c" /' .ssh/authorized_keys`)

	s.on(named.Name, "keys rotate --dry-run").Exits(0).Says("far", "would replace", "off 2 hosts")
	equal(t, "lines after a dry run", strings.Count(authorized(t, named), "\n"), 1)

	missed.Run(t, "root", "iptables -w -I INPUT -p tcp --dport 22 -j REJECT --reject-with tcp-reset")
	s.on(named.Name, "keys rotate").Exits(3).Says("not finished", "far")
	equal(t, "the key in use", s.publicKey(), old)
	s.plainSSH(named)
	equal(t, "the next key", user.Decode[document](s.on(named.Name, "keys status --json").Exits(0)).Hosts[0].NextKey.State, "works")
	s.on(late.Name, "keys setup").Exits(0)
	leaveOnlyFleetsKeys(t, late)

	missed.Run(t, "root", "iptables -w -F INPUT")
	s.on(named.Name+",far", "-x far keys rotate").Exits(1).Says("not finished", "far")
	untouched := authorized(t, never)
	s.on(never.Name, "keys rotate --parallel 1").Exits(0).Says("works on 3 hosts")
	s.rotated(old, named, missed, late)
	equal(t, "a host that never had the key", authorized(t, never), untouched)
	equal(t, "options are kept", strings.HasPrefix(authorized(t, named), `no-pty,environment="A=b c" ssh-ed25519 `), true)
}

func TestARotationThatCannotFinish(t *testing.T) {
	s := newScene(t, lab.HostSpec{}, lab.HostSpec{SSHD: []string{"PubkeyAcceptedAlgorithms ssh-ed25519"}})
	kept, choosy := s.hosts[0], s.hosts[1]
	s.all("keys setup").Exits(0)
	old := s.publicKey()
	leaveOnlyFleetsKeys(t, s.hosts...)
	before := authorized(t, kept)

	s.all("keys rotate --cancel").Exits(2)
	s.all("keys rotate --type rsa").Exits(1).Says("not finished", "take no rsa key")
	s.all("keys rotate --type ed25519").Exits(2).Says("--cancel")
	s.all("keys rotate --cancel").Exits(0).Says("the new key is gone")
	equal(t, "authorized_keys", authorized(t, kept), before)
	equal(t, "the key in use", s.publicKey(), old)

	if err := choosy.Close(); err != nil {
		t.Fatal(err)
	}
	s.on(kept.Name, "keys rotate").Exits(3).Says("fleet on " + choosy.Name + " keys revoke --forget")
	s.on(choosy.Name, "keys revoke --forget").Exits(0).Says("forgot 1 host")
	s.on(kept.Name, "keys rotate").Exits(0)
	s.rotated(old, kept)
}

func TestAHostAtANewAddress(t *testing.T) {
	s := newScene(t, lab.HostSpec{})
	s.configure("Host box\nHostName " + s.hosts[0].Name)
	s.on("box", "keys setup").Exits(0)
	old := s.publicKey()
	leaveOnlyFleetsKeys(t, s.hosts...)
	s.configure("Host box\nIdentitiesOnly yes\nHostName " + s.hosts[0].Addr)
	s.on("box", "keys rotate").Exits(0).Says("works on 1 host")
	s.rotated(old, s.hosts...)
}
