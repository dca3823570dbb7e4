//go:build linux

package ssh_test

import (
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func runTrue(t *testing.T, conn *remote.Conn) {
	t.Helper()
	if _, err := conn.Run(t.Context(), remote.Script{Name: "true", Text: ":"}); err != nil {
		t.Fatal(err)
	}
}

func TestASlowPollStartsNoSpareShell(t *testing.T) {
	t.Parallel()
	host, conn := connectToNewHost(t)
	for range 2 {
		runTrue(t, conn)
		time.Sleep(2100 * time.Millisecond)
	}
	expectSessions(t, host, 2)
}

func TestASpareShellRunsTheNextScriptOrEnds(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Shell: "tcsh", RC: "echo welcome", SSHD: []string{"MaxSessions 2"}})[0]
	conn := connectTo(t, host)
	user.Eventually(t, "a spare has run a script", func() bool {
		said, err := conn.Run(t.Context(), remote.Script{Name: "shell", Text: "cat /proc/$$/cmdline"})
		return err == nil && strings.Contains(string(said), "read -r")
	})
	user.Eventually(t, "the connection has no shell left", func() bool {
		return host.Run(t, "root", "ps -o comm= -U alice | sed /sshd/d") == ""
	})
	runTrue(t, conn)
}
