//go:build linux

package run_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestLogsFollowAContainerAndABareJobTogether(t *testing.T) {
	t.Parallel()
	alice := newProject(t, "alice", lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true})...)
	alice.OK("run", "-d", "--no-upload", "--image", "lab/cuda", "--", "echo from a container; sleep 7010")
	alice.OK("run", "-d", "--no-upload", "--", "echo from a process; sleep 7011")
	following := alice.OnTerminal("logs", "-f").Await("from a process").Await("from a container")
	alice.OK("kill", "run")
	following.Wait().Exits(0)
}

func TestAProgressBarIsFollowedLive(t *testing.T) {
	t.Parallel()
	alice := newProject(t, "alice", lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true})...)
	// Too slow to ever fill the 16 KiB that Docker holds back. It does not end when asked to.
	const bar = `trap '' TERM; i=0; while :; do printf '\r%s at %s' "$KIND" $((i += 1)) >&2; sleep 0.5; done`
	attached := alice.Start("run", "--no-upload", "--name", "boxed", "-e", "KIND=container", "--image", "lab/cuda", "--", bar).Await("started")
	alice.OK("run", "-d", "--no-upload", "--name", "plain", "-e", "KIND=process", "--", bar)
	piped := alice.Start("logs", "-f").Await("| container at ").Await("| process at ")
	drawn := alice.OnTerminal("logs", "-f").Await("container at ").Await("process at ").Await("\x1b[2A")

	alice.OK("stop", "boxed", "--timeout", "1")
	alice.OK("ps", "boxed").Says("137", "did not end when asked to")
	attached.Wait().Exits(137).Says("did not end when asked to")
	alice.OK("kill", "plain")
	piped.Wait().Exits(0).Says("\rcontainer at 1\rcontainer at 2", "\rprocess at 1\rprocess at 2")
	drawn.Wait().Exits(0)
}

func TestAFloodKeepsItsStartAndItsEnd(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, Docker: true})[0]
	alice := newProject(t, "alice", host)
	const flood = `echo first; yes "$(printf %04000d 0)" | head -n "$0"; echo last`
	alice.OK("run", "-d", "--no-upload", "--name", "plain", "--", "sh", "-c", flood, "43000")
	alice.OK("run", "-d", "--no-upload", "--name", "boxed", "--image", "lab/cuda", "--", "sh", "-c", flood, "26000")
	user.Eventually(t, "both have ended", func() bool { return strings.Contains(alice.OK("ps").String(), "2 done") })

	for name, notice := range map[string]string{"plain": "fleet: 64.0 MiB cut here", "boxed": "fleet: output cut here"} {
		got := alice.OK("logs", name, "--no-prefix", "--grep", "^[a-z]").Stdout
		if !strings.HasPrefix(got, "first\n"+notice) || !strings.HasSuffix(got, "its end\nlast\n") {
			t.Errorf("the log of %s has %q", name, got)
		}
		equal(t, "the tail of "+name, alice.OK("logs", name, "--no-prefix", "--tail", "1").Stdout, "last\n")
	}
	alice.OK("clean", "--yes")
	equal(t, "what clean leaves", host.Run(t, "alice", "find ~/.fleet -type f -path '*/log*'"), "")
}
