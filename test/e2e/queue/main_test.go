//go:build linux

// Package queue_test has several people wait for the same cards.
package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

// newUser gives login a project for hosts. The lab's hosts have this machine's load, so it sets no limits.
func newUser(t *testing.T, login string, hosts ...*lab.Host) *user.User {
	t.Helper()
	var names []string
	for _, host := range hosts {
		names = append(names, fmt.Sprintf("%q", host.Name))
	}
	u := user.New(t, login)
	u.Write("fleet.toml", "default = \"machines\"\n[groups]\nmachines = ["+strings.Join(names, ", ")+"]\n[limits]\ncpu = 100\nmemory = 100\n")
	return u
}

// gated returns a command that notes its start on its host, and lasts until it is let go.
func gated(name string) string {
	return fmt.Sprintf("echo >/tmp/start-$(date +%%s%%N)-%[1]s; echo $$ >/tmp/pid-%[1]s; until [ -e /tmp/go-%[1]s ]; do sleep 0.1; done", name)
}

// start has u run a gated job of that name.
func start(u *user.User, name string, flags ...string) user.Result {
	return u.Fleet(slices.Concat([]string{"run", "--queue", "--name", name}, flags, []string{"--", gated(name)})...)
}

func letGo(t *testing.T, host *lab.Host, names ...string) {
	t.Helper()
	host.Run(t, "root", "cd /tmp && touch go-"+strings.Join(names, " go-"))
}

// starts returns the names of the gated jobs that have started on a host, in that order.
func starts(t *testing.T, host *lab.Host) []string {
	t.Helper()
	return strings.Fields(host.Run(t, "root", "ls /tmp | sed -n 's/^start-[0-9]*-//p'"))
}

// awaitStarts waits for as many starts as want has words, which must be those.
func awaitStarts(t *testing.T, host *lab.Host, want string) {
	t.Helper()
	user.Eventually(t, "these have started: "+want, func() bool { return len(starts(t, host)) >= len(strings.Fields(want)) })
	if got := strings.Join(starts(t, host), " "); got != want {
		t.Fatalf("%s have started, want %s", got, want)
	}
}

// compute has the driver list a gated job's process on a card.
func compute(t *testing.T, host *lab.Host, name string, index, memoryMiB int) {
	t.Helper()
	var pid int
	user.Eventually(t, name+" tells its pid", func() bool {
		_, err := fmt.Sscan(host.Run(t, "root", "cat /tmp/pid-"+name+" || :"), &pid)
		return err == nil
	})
	host.AddProcess(t, pid, index, "python", memoryMiB)
}

// awaitQuiet waits until nothing of fleet's runs on a host, and no ticket is left.
func awaitQuiet(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "the helpers end", func() bool { return host.Run(t, "root", "ps -eo args= | grep -e '--helpe[r]' || :") == "" })
	equal(t, "tickets left", host.Run(t, "root", "ls /var/tmp/fleet/tickets 2>/dev/null || :"), "")
}

type document struct {
	Hosts []struct {
		Jobs    []listedJob
		Tickets []ticket
	}
}

type listedJob struct {
	ID, Name, Kind, State, Note string
	GPUs                        []int
}

type ticket struct {
	ID, Name, User, Priority, Since, Reason string
	GPUs, Count                             int
}

func tickets(u *user.User) (all []ticket) {
	for _, host := range user.Decode[document](u.OK("queue", "--json")).Hosts {
		all = append(all, host.Tickets...)
	}
	return all
}

// awaitQueue waits until the tickets of all hosts have these names, in this order.
func awaitQueue(t *testing.T, u *user.User, want string) (found []ticket) {
	t.Helper()
	user.Eventually(t, "the queue is: "+want, func() bool {
		found = tickets(u)
		var names []string
		for _, ticket := range found {
			names = append(names, ticket.Name)
		}
		return strings.Join(names, " ") == want
	})
	return found
}

func jobs(u *user.User, patterns ...string) (all []listedJob) {
	for _, host := range user.Decode[document](u.OK(append([]string{"ps", "--json"}, patterns...)...)).Hosts {
		all = append(all, host.Jobs...)
	}
	return all
}

// awaitState waits until one job has that name, and is in that state.
func awaitState(t *testing.T, u *user.User, name, state string) (found listedJob) {
	t.Helper()
	user.Eventually(t, name+" is "+state, func() bool {
		named := slices.DeleteFunc(jobs(u), func(j listedJob) bool { return j.Name != name })
		if len(named) == 1 {
			found = named[0]
		}
		return found.State == state
	})
	return found
}

func mentions(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %q", part, text)
	}
}
