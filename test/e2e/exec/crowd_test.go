//go:build linux

package exec_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// startCrowd returns alice, and count hosts of two cards.
func startCrowd(t *testing.T, count int) (*user.User, *lab.Crowd) {
	crowd := lab.StartCrowd(t, lab.Start(t, lab.HostSpec{GPUs: 2})[0], count)
	t.Cleanup(func() { _ = crowd.Close() })
	return user.New(t, "alice"), crowd
}

func TestManyHostsNeedFewFilesAndOneCommandEach(t *testing.T) {
	t.Parallel()
	u, crowd := startCrowd(t, 400)
	shown := local(t, u, "ulimit -n 256 && fleet --connect-timeout 2m -F "+crowd.SSHConfig+" on '"+crowd.First(400)+"' availability")
	equal(t, "hosts with both cards free", len(regexp.MustCompile(`(?m)^crowd\S+ +0[-,]1 .* free `).FindAllString(shown, -1)), "400")
	equal(t, "commands", crowd.Commands.Load(), "400")
}

func TestDeadHostsAreWaitedForSideBySide(t *testing.T) {
	t.Parallel()
	u, crowd := startCrowd(t, 150)
	crowd.Silence(func(number int) bool { return number <= 100 })
	looking := u.Start("--json", "--connect-timeout", "1h", "-F", crowd.SSHConfig, "on", crowd.First(150), "availability")
	user.Eventually(t, "all dead hosts are being dialled, and the live ones behind them have been asked", func() bool {
		return crowd.Waiting.Load() == 100 && crowd.Commands.Load() == 50
	})
	looking.Signal(os.Interrupt)
	equal(t, "hosts", len(user.Decode[document](looking.Wait().Exits(130)).Hosts), "150")
}

func TestASlowLoginLeavesTheLookTheRestOfTheTimeout(t *testing.T) {
	t.Parallel()
	host, u := lab.Start(t, lab.HostSpec{RC: "sleep 600"})[0], user.New(t, "alice")
	u.Write("config", "ProxyCommand sh -c 'sleep 7; exec busybox nc %h %p'\n")
	said := u.Fleet("-F", "config", "on", host.Name, "availability").Exits(3)
	// On a busy machine the login itself may use up the ten seconds.
	if !regexp.MustCompile(`no answer in [123]s`).MatchString(said.Stderr) && !strings.Contains(said.Stderr, "timed out after 10s") {
		t.Error(said)
	}
}

func TestPsIsOneCommandAndAFailingKindHidesNoOther(t *testing.T) {
	t.Parallel()
	u, _, hosts := startFamily(t, "alice", lab.HostSpec{})
	sessions := func() int { return strings.Count(hosts[0].SSHLog(t), "Starting session") }
	u.Write("fleet.toml", u.Read("fleet.toml")+"[limits]\ncpu = 100\nmemory = 100\n")
	u.OK("run", "--no-gpu", "--no-upload", "--detach", "--", "sleep", "600")
	before := sessions()
	u.OK("ps").Says("alice_run_sleep")
	equal(t, "remote commands", sessions()-before, "1")

	// Containers are listed before bare jobs, and this docker ends the whole command.
	hosts[0].Run(t, "root", `printf '#!/bin/sh\nkill -s KILL 0\n' >/usr/bin/docker && chmod 755 /usr/bin/docker`)
	u.Fleet("ps").Exits(1).Says("alice_run_sleep", "137")
}
