//go:build linux

package run_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const (
	hasLaunchLock = "! flock -n /var/tmp/fleet/launch true"
	endLogins     = "pkill -KILL -u alice -x sshd"
)

// awaitNoHelper returns when whatever was going to start on the host has ended.
func awaitNoHelper(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "the helper has ended", func() bool { return host.Command("root", "! pgrep -u alice -x fleet-helper").Run() == nil })
}

func starts(t *testing.T, hosts ...*lab.Host) (count int) {
	t.Helper()
	for _, host := range hosts {
		awaitNoHelper(t, host)
		count += strings.Count(host.Run(t, "alice", "cat started 2>/dev/null || :"), "once")
	}
	return count
}

func TestALinkThatIsLostAsAJobIsClaimedStartsItAtMostOnce(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", hosts...)
	for _, host := range hosts {
		alice.OK("on", host.Name, "run", "--", "true")
		host.Before(t, "head", "if "+hasLaunchLock+"; then "+endLogins+"; fi")
	}
	// On a machine that is slow enough the host asks for a Go, and nothing starts.
	result := alice.Fleet("run", "--", "echo once >>~/started")
	count := starts(t, hosts...)
	if result.Code == 0 || count > 1 || count == 1 && !strings.Contains(result.Stderr, "fleet ps") {
		t.Errorf("the job has started %d times after this:\n%s", count, result)
	}
}

func TestAJobWhoseClaimIsSlowDoesNotStartWithoutItsClient(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", host)
	alice.OK("run", "--", "true")
	// The probe under the lock lasts until the test lets it go on.
	host.Before(t, "head", "if "+hasLaunchLock+"; then sleep 1; touch ~/claiming; until [ -e ~/go-on ]; do sleep 0.1; done; fi")
	for name, leave := range map[string]func(*user.Process){
		"Ctrl-C":      func(p *user.Process) { p.Signal(os.Interrupt) },
		"a lost link": func(*user.Process) { host.Run(t, "root", endLogins) },
	} {
		host.Run(t, "alice", "rm -f claiming go-on")
		run := alice.Start("--connect-timeout", "20s", "run", "--", "echo once >>~/started")
		user.Eventually(t, "the claim is slow", func() bool { return host.Command("alice", "[ -e claiming ]").Run() == nil })
		leave(run)
		run.Wait().Omits("unknown")
		host.Run(t, "alice", "touch go-on")
		equal(t, "starts after "+name, starts(t, host), "0")
	}
}
