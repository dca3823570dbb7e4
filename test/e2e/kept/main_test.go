//go:build linux

// Package kept_test has the tests of the logins that fleet keeps between commands.
package kept_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A scene is alice with a host of her own.
type scene struct {
	*user.User
	t    *testing.T
	host *lab.Host
}

func newScene(t *testing.T, sshd ...string) scene {
	t.Helper()
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, SSHD: sshd})[0]
	alice := user.New(t, "alice")
	alice.Write("fleet.toml", fmt.Sprintf("default = %q\n[limits]\ncpu = 100\nmemory = 100\n", host.Name))
	return scene{alice, t, host}
}

// connection runs a command, and returns what tells its TCP connection from any other.
func (s scene) connection(flags ...string) string {
	s.t.Helper()
	return s.OK(append(flags, "exec", "--", "echo $SSH_CONNECTION")...).Stdout
}

func (s scene) logins() int { return strings.Count(s.host.SSHLog(s.t), "Accepted publickey") }

const ownSSHD = "-u alice '^sshd'"

func (s scene) awaitOpenLogins(count int) {
	s.t.Helper()
	user.Eventually(s.t, fmt.Sprint(count, " logins are open"), func() bool {
		return s.host.Run(s.t, "root", "pgrep -c "+ownSSHD+" || :") == fmt.Sprint(count)
	})
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return string(text)
}
