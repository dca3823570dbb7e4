//go:build linux

package run_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestManyFilesCostNoMoreSessionsAndAreKnownAsUploaded(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{SSHD: []string{"MaxSessions 2"}})[0]
	alice := newProject(t, "alice", host)
	// Each script is read by head, and then sets LC_ALL.
	host.Before(t, "head", `[ "$LC_ALL" = C ] || echo script >>~/scripts`)
	alice.OK("run", "--no-gpu", "--", "true") // it sends the helper
	host.Run(t, "alice", "rm scripts")
	scripts := func() int { return strings.Count(host.Run(t, "alice", "cat scripts"), "script") }
	forHelper := strings.Count(host.SSHLog(t), "Starting session")
	alice.Write("first", "code")
	alice.OK("run", "--no-gpu", "--", "true")
	scriptsOfOne := scripts()
	forOne := strings.Count(host.SSHLog(t), "Starting session") - forHelper

	for i := range 200 {
		alice.Write(fmt.Sprintf("src/%d/%d", i%10, i), "code")
	}
	for _, name := range []string{`a "b" \c`, "two\nlines\n", "Icon\r", "ü ./x"} {
		alice.Write(name, "code")
	}
	alice.OK("-v", "run", "--no-gpu", "--", "true").Says("sent 204 files")
	alice.Write("src/0/0", "edited")
	alice.OK("-v", "run", "--no-gpu", "--", "echo more >>src/1/1; echo new >src/new").Says("sent 1 files (6 bytes), 205 unchanged")
	// A run starts up to three scripts ahead, and again if they have had to give their session up.
	if all := scripts(); all > 3*(scriptsOfOne+3) {
		t.Errorf("the first run took %d scripts, and all three %d", scriptsOfOne, all)
	}
	// Each script may start a spare shell, which goes unused if the next is slow to come.
	if log := host.SSHLog(t); strings.Count(log, "Starting session")-forHelper > 6*forOne {
		t.Errorf("the first run took %d sessions, and all three these:\n%s", forOne, log)
	}
	alice.OK("fetch").Says("fetched 2 files")
}
