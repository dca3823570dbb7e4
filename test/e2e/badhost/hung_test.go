//go:build linux

package badhost_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

var hangs = map[string]func(*lab.Host, lab.T){
	"the login shell": (*lab.Host).HangLogins,
	"the home folder": (*lab.Host).HangHome,
}

func TestAHungHostIsUnreachableInEveryCommandAndRunsNothingLate(t *testing.T) {
	t.Parallel()
	for cause, hang := range hangs {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			host, u := lab.Start(t, lab.HostSpec{GPUs: 1, SSHD: []string{"MaxStartups 100"}})[0], user.New(t, "alice")
			u.Write("fleet.toml", "")
			u.Write("late", "text")
			u.Write("sweep.toml", "command = \"touch ~/late\"\n")
			u.Env = []string{"FLEET_SUDO_PASSWORD=" + lab.Password}
			hang(host, t)
			var started []*user.Process
			for _, command := range []string{
				"exec -- touch late", "exec --detach -- touch late", "--sudo exec -- touch late", "put late late", "get .profile",
				"ps", "logs", "kill train", "fetch", "clean", "availability", "doctor", "keys setup",
				"run -d -- touch /home/alice/late", "batch sweep.toml", "rollout web --image lab/base",
			} {
				started = append(started, u.Start(append([]string{"--connect-timeout", "4", "on", host.Name}, strings.Fields(command)...)...))
			}
			for _, process := range started {
				process.Wait().Exits(3).Says(host.Name, "logged in, but "+cause)
			}
			host.Wake(t)
			awaitNoProcess(t, host)
			equal(t, "something ran late", exists(host, "/home/alice/late"), "false")
		})
	}
}

func TestNothingRunsLateThroughTheUsersControlMaster(t *testing.T) {
	t.Parallel()
	host, u := lab.Start(t, lab.HostSpec{})[0], user.New(t, "alice")
	u.Write("config", "ControlPath "+u.Home+"/master\n")
	master := lab.Command("alice", "ssh", "-F", u.Path("config"), "-M", "-N", host.Name)
	if err := master.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = master.Process.Kill(); _ = master.Wait() })
	user.Eventually(t, "the master listens", func() bool {
		return lab.Command("alice", "ssh", "-F", u.Path("config"), "-O", "check", host.Name).Run() == nil
	})
	host.HangLogins(t)
	u.Fleet("-v", "-F", "config", "--connect-timeout", "4", "on", host.Name, "exec", "--detach", "--", "touch", "late").
		Exits(3).Says("using the ControlMaster", "the login shell gives no answer")
	host.Wake(t)
	awaitNoProcess(t, host)
	equal(t, "something ran late", exists(host, "/home/alice/late"), "false")
}

func TestManyHungHostsKeepNoOtherFromItsTurn(t *testing.T) {
	t.Parallel()
	crowd := lab.StartCrowd(t, lab.Start(t, lab.HostSpec{GPUs: 2})[0], 90)
	t.Cleanup(func() { _ = crowd.Close() })
	crowd.Hang(func(number int) bool { return number <= 70 })
	user.New(t, "alice").Start(never, "-F", crowd.SSHConfig, "on", crowd.First(90), "availability")
	user.Eventually(t, "the live hosts behind the hung ones have been asked", func() bool { return crowd.Commands.Load() == 20 })
}

func TestKeysAreRevokedWhileAHostHangs(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, lab.HostSpec{}, lab.HostSpec{})
	hasKey := func(host *lab.Host) bool {
		return host.Run(t, "alice", "grep fleet: .ssh/authorized_keys || :") != ""
	}
	u.OK("keys", "setup")
	bad.HangLogins(t)
	client := u.Start(never, "keys", "revoke")
	user.Eventually(t, "the key has left the good host", func() bool { return !hasKey(good) })
	equal(t, "the key is on the hung host", hasKey(bad), "true")
	bad.Wake(t)
	client.Wait().Exits(0)
	equal(t, "the key is on the host that woke up", hasKey(bad), "false")
}

func TestAHungRemoteDirStopsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	host, u := lab.Start(t, lab.HostSpec{})[0], user.New(t, "alice")
	u.Write("fleet.toml", "remote_dir = \"/scratch/fleet\"\n")
	host.Run(t, "root", "mkdir -p /scratch")
	host.HangFolder(t, "/scratch")
	u.Fleet("--connect-timeout=4", "on", host.Name, "ps").Exits(3).Says("/scratch/fleet gives no answer")
	u.OK("on", host.Name, "exec", "--", "true")
}
