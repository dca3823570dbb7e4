//go:build linux

// Package upgrade_test leaves work on hosts with the released fleet, and takes it over with this checkout's.
package upgrade_test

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

var equal = user.Equal

const exitNoFreeGPU = 4

// The lab's hosts have this machine's load.
const noLimits = "[limits]\ncpu = 100\nmemory = 100\n"

// newProject returns one person with one project, before and after the upgrade.
func newProject(t *testing.T, login string, host *lab.Host, moreConfig string) (released, current *user.User) {
	t.Helper()
	current = user.New(t, login)
	current.Write("fleet.toml", fmt.Sprintf("default = %q\n[deploy]\noutputs = ['out']\n", host.Name)+noLimits+moreConfig)
	return current.WithReleased(), current
}

func startHost(t *testing.T, spec lab.HostSpec) *lab.Host {
	t.Helper()
	t.Parallel()
	return lab.Start(t, spec)[0]
}

type document struct {
	Hosts []struct {
		Jobs []job
		GPUs []struct{ State string }
	}
	Tasks []job
}

type job struct {
	Name, State string
	Attempts    int
	GPUs        []int
}

// ask runs a command that must succeed, and returns its JSON.
func ask(u *user.User, args ...string) document {
	return user.Decode[document](u.OK(append([]string{"--json"}, args...)...))
}

// jobs returns NAME:STATE of the person's jobs, sorted.
func jobs(u *user.User) string {
	var words []string
	for _, j := range ask(u, "ps").Hosts[0].Jobs {
		words = append(words, j.Name+":"+j.State)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func freeCards(u *user.User) int {
	free := 0
	for _, card := range ask(u, "availability").Hosts[0].GPUs {
		if card.State == "free" {
			free++
		}
	}
	return free
}

// readOnly returns the content of the project's one file that matches pattern.
func readOnly(t *testing.T, u *user.User, pattern string) string {
	t.Helper()
	matches, err := filepath.Glob(u.Path(pattern))
	if err != nil || len(matches) != 1 {
		t.Fatalf("%s matches %v, and not one file: %v", pattern, matches, err)
	}
	content, err := os.ReadFile(matches[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// awaitNoProcess waits until all that alice's sessions started has ended.
func awaitNoProcess(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "alice has no process on "+host.Name, func() bool {
		return host.Run(t, "root", "ps -o stat=,comm= -U alice | grep -v -e '^Z' -e sshd || :") == ""
	})
}
