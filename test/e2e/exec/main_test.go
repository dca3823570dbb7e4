//go:build linux

// Package exec_test runs the built fleet's exec, put, get, --sudo, docker-login,
// --hostfile and completion against lab hosts.
package exec_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

type document struct {
	Error    *string
	Warnings []string
	DryRun   bool `json:"dry_run"`
	Hosts    []hostResult
}

type hostResult struct {
	Host, Status, Error string
	ExitCode            *int `json:"exit_code"`
	Stdout, Stderr      string
	PID                 int
	Log, Path           string
	Files               int
	User, Hostname      string
	Port                int
	GPUs                []struct{ State string }
	Jobs                []struct{ Name, User, State string }
}

func ask(u *user.User, args ...string) document {
	return user.Decode[document](u.OK(append([]string{"--json"}, args...)...))
}

var equal = user.Equal

var families atomic.Int32

// startFamily boots hosts whose names fold, and gives login a project that works on them by default.
func startFamily(t *testing.T, login string, specs ...lab.HostSpec) (u *user.User, prefix string, hosts []*lab.Host) {
	t.Helper()
	prefix = fmt.Sprintf("f%dgpu", families.Add(1))
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Name = fmt.Sprint(prefix, i+1)
	}
	hosts, u = lab.Start(t, specs...), user.New(t, login)
	u.Write("fleet.toml", fmt.Sprintf("default = \"%s[1-%d]\"\n", prefix, len(specs)))
	return u, prefix, hosts
}

func plainHosts(n int) []lab.HostSpec { return make([]lab.HostSpec, n) }

// local runs sh in the user's project, and returns its trimmed output.
func local(t *testing.T, u *user.User, script string) string {
	t.Helper()
	cmd := lab.Command(u.Login, "sh", "-c", script)
	cmd.Dir, cmd.Env = u.Dir, append(cmd.Env, "HOME="+u.Home)
	lab.Fleet(t)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// brood has children that a signal to its process group would miss, and one that ignores SIGTERM.
const (
	brood         = `setsid sleep 7001 & timeout 7002 sleep 7002 & (sleep 7003 &); sleep 7004 & echo started; wait`
	stubbornBrood = `(trap '' TERM; exec sleep 7005) & ` + brood
)

func sleepers(t *testing.T, host *lab.Host) string {
	t.Helper()
	return host.Run(t, "root", "pgrep -c -f '^sleep 700' || :")
}

func awaitSleepers(t *testing.T, host *lab.Host, count string) {
	t.Helper()
	user.Eventually(t, count+" sleepers are on "+host.Name, func() bool { return sleepers(t, host) == count })
}

// awaitNothingLeft waits until alice has no process and no named pipe on the host.
func awaitNothingLeft(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "nothing is left on "+host.Name, func() bool {
		return host.Run(t, "root", "ps -o stat=,comm= -U alice | grep -v -e '^Z' -e sshd; find /tmp -name 'fleet-*'") == ""
	})
}

// endless is input that never ends.
func endless(t *testing.T) *os.File {
	t.Helper()
	zero, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = zero.Close() })
	return zero
}
