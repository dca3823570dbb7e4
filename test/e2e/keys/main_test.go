//go:build linux

// Package keys_test runs the built fleet's keys and doctor against lab hosts.
package keys_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A scene is alice, with an ssh config of the test's own, and her hosts.
type scene struct {
	*user.User
	t     *testing.T
	hosts []*lab.Host
}

func newScene(t *testing.T, specs ...lab.HostSpec) *scene {
	t.Helper()
	t.Parallel()
	s := &scene{t: t, hosts: lab.Start(t, specs...), User: user.New(t, "alice")}
	s.configure("")
	return s
}

// configure writes the ssh config. The lab rewrites the login's known_hosts while
// other tests boot hosts, so each test has a file of its own.
func (s *scene) configure(lines string) {
	var known strings.Builder
	for _, host := range s.hosts {
		key, err := os.ReadFile(host.Path("/etc/ssh/ssh_host_ed25519_key.pub"))
		if err != nil {
			s.t.Fatal(err)
		}
		fmt.Fprintf(&known, "%s,%s %s", host.Name, host.Addr, key)
	}
	s.Write("known_hosts", known.String())
	s.Write("ssh_config", lines+"\nHost *\nUserKnownHostsFile "+s.Path("known_hosts")+"\n")
}

func set(hosts ...*lab.Host) string {
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return strings.Join(names, ",")
}

func (s *scene) line(set, command string) []string {
	return slices.Concat([]string{"on", set, "-F", s.Path("ssh_config"), "--connect-timeout", "60"}, strings.Fields(command))
}

func (s *scene) on(set, command string) user.Result {
	s.t.Helper()
	result := s.Fleet(s.line(set, command)...)
	s.t.Log(result)
	return result
}

func (s *scene) all(command string) user.Result {
	s.t.Helper()
	return s.on(set(s.hosts...), command)
}

func (s *scene) keyFile(name string) string { return filepath.Join(s.Home, ".config/fleet/keys", name) }

// sh runs a script on the client, in the project.
func (s *scene) sh(script string) string {
	s.t.Helper()
	cmd := lab.Command(s.Login, "sh", "-ec", script)
	cmd.Dir = s.Dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// publicKey returns the base64 of fleet's current key.
func (s *scene) publicKey() string {
	s.t.Helper()
	return strings.Fields(s.sh("ssh-keygen -y -f " + s.keyFile("id_fleet")))[1]
}

// plainSSH shows, without fleet, that the current key alone logs in.
func (s *scene) plainSSH(hosts ...*lab.Host) {
	s.t.Helper()
	for _, host := range hosts {
		s.sh("ssh -F ssh_config -o IdentitiesOnly=yes -o BatchMode=yes -i " + s.keyFile("id_fleet") + " " + host.Name + " true")
	}
}

func authorized(t *testing.T, host *lab.Host) string {
	t.Helper()
	return strings.TrimSuffix(host.Run(t, "root", "cat /home/alice/.ssh/authorized_keys; echo ."), ".")
}

// leaveOnlyFleetsKeys makes a mistake in a rotation a lock-out.
func leaveOnlyFleetsKeys(t *testing.T, hosts ...*lab.Host) {
	t.Helper()
	for _, host := range hosts {
		host.Run(t, "alice", "sed -i '/ fleet:/!d' .ssh/authorized_keys")
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

type document struct {
	Warnings []string
	Hosts    []struct {
		Host, Status string
		Key          *struct{ State, Type string }
		NextKey      *struct{ State string } `json:"next_key"`
		Added        bool
		Changed      bool
		Reached      int
		FailedLayer  string `json:"failed_layer"`
		Hint         string
		Checks       []struct{ Layer, State, Version string }
	}
}
