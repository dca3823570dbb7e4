//go:build linux

// Package badhost_test runs the built fleet against sets in which one host
// hangs, holds its launch lock or has a full disk.
package badhost_test

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleet/fleet/internal/lab"
	"github.com/fleet/fleet/internal/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

type document struct {
	Hosts []struct {
		Host, Status, Error string
		Jobs                []struct{ State string }
	}
}

func statuses(r user.Result) string {
	var all []string
	for _, host := range user.Decode[document](r).Hosts {
		all = append(all, host.Status)
	}
	return strings.Join(all, " ")
}

var sets atomic.Int32

// startPair boots two hosts. The one that is to be bad comes first, so that it wins every tie.
func startPair(t *testing.T, badSpec, goodSpec lab.HostSpec) (u *user.User, bad, good *lab.Host) {
	t.Helper()
	number := sets.Add(1)
	badSpec.Name, goodSpec.Name = fmt.Sprint("bad", number), fmt.Sprint("good", number)
	hosts := lab.Start(t, badSpec, goodSpec)
	u = user.New(t, "alice")
	u.Write("fleet.toml", fmt.Sprintf("default = \"%s,%s\"\n[limits]\ncpu = 100\nmemory = 100\n", badSpec.Name, goodSpec.Name))
	return u, hosts[0], hosts[1]
}

func exists(host *lab.Host, file string) bool {
	_, err := os.Stat(host.Path(file))
	return err == nil
}

// awaitNoProcess waits until all that alice's sessions started has ended.
func awaitNoProcess(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "alice has no process on "+host.Name, func() bool {
		return host.Run(t, "root", "ps -o stat=,comm= -U alice | grep -v -e '^Z' -e sshd || :") == ""
	})
}
