//go:build linux

package run_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const untilGo = "echo up; until [ -e /tmp/go ]; do sleep 0.1; done"

func onlyJob(u *user.User) string {
	j := user.Decode[document](u.OK("ps", "--json")).Hosts[0].Jobs[0]
	if j.ExitCode == nil {
		return j.State
	}
	return fmt.Sprint(j.State, " ", *j.ExitCode)
}

func TestAJobKeepsItsCardThroughAWipeOfVarTmp(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	bob.OK("run", "--", "true")
	client := alice.Start("run", "--name", "long", "--", untilGo).Await("up\n")
	host.Run(t, "root", "mv /var/tmp/fleet /var/tmp/wiped && rm -rf /var/tmp/wiped")
	bob.Fleet("run", "--", "true").Says("no free GPU")
	equal(t, "after the wipe", onlyJob(alice), "running")
	alice.OK("stop", "long")
	client.Wait()
	equal(t, "after a stop", onlyJob(alice), "stopped 143")
	bob.OK("run", "--", "true")
}

func TestAJobThatEndsOnAFullDiskKeepsItsExitCode(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", host)
	client := alice.Start("run", "--", untilGo+"; head -c 99999 /dev/zero >&2").Await("up\n")
	host.FillDisk(t, "/home")
	host.Run(t, "root", "touch /tmp/go")
	client.Wait().Exits(0)
	equal(t, "its state", onlyJob(alice), "done 0")
}

func TestABareJobsStreamsStayApartAndItsLogIsCapped(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", host)
	// The order of two streams is known only if each line is read before the next is written.
	const inTurn = `gate() { until [ -e /tmp/$1 ]; do sleep 0.1; done; }; echo out; gate 1; echo err >&2; gate 2; echo more`
	client := alice.Start("run", "--name", "two", "--", inTurn).Await("out\n")
	host.Run(t, "root", "touch /tmp/1")
	client.Await("\nerr\n")
	host.Run(t, "root", "touch /tmp/2")
	result := client.Wait().Exits(0)
	equal(t, "stdout", result.Stdout, "out\nmore\n")
	equal(t, "stderr has its line", strings.Contains(result.Stderr, "\nerr\n"), "true")
	equal(t, "the log", regexp.MustCompile(`(?m)^.* \| `).ReplaceAllString(alice.OK("logs", "two").Stdout, ""), "out\nerr\nmore\n")

	alice.OK("run", "-d", "--name", "flood", "--", "echo first; yes $(printf %0999d 0) | head -c 200000000; echo; echo last")
	user.Eventually(t, "the flood ends", func() bool { return !strings.Contains(alice.OK("ps").Stdout, "running") })
	kept := host.Run(t, "alice", "cd .fleet/*/v1/jobs; cat */log* | wc -c; cat $(dirname */log.4)/log | head -n 1")
	var size int
	var first string
	if _, err := fmt.Sscan(kept, &size, &first); err != nil || size > 128<<20 || first != "first" {
		t.Errorf("the host keeps %q: %v", kept, err)
	}
	alice.OK("logs", "flood", "--tail", "1").Says("last")
}

func TestPsSaysWhyABareJobWasKilled(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", host)
	for _, name := range []string{"killed", "stubborn"} {
		client := alice.Start("run", "--name", name, "--", "trap '' TERM; "+untilGo).Await("up\n")
		if name == "killed" {
			alice.OK("kill", name)
		} else {
			alice.OK("stop", name, "--timeout", "1")
		}
		client.Wait()
		equal(t, name+" has the reason", strings.Contains(alice.OK("ps", name).Stdout, "did not end when asked"), fmt.Sprint(name == "stubborn"))
	}

	client := alice.Start("run", "--name", "greedy", "--", "echo $$ >/tmp/pid; "+untilGo+"; head -c 500M /dev/zero | tail").Await("up\n")
	host.LimitMemory(t, host.Run(t, "root", "cat /tmp/pid"))
	host.Run(t, "root", "touch /tmp/go")
	client.Wait().Exits(137).Says("killed for lack of memory")
	alice.OK("ps", "greedy").Says("killed for lack of memory")
}
