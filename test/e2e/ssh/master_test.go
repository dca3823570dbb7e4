//go:build linux

package ssh_test

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestTheUsersMasterSurvivesFleet(t *testing.T) {
	t.Parallel()
	host := sshdHost(t)
	l := newLaptop(t, "ControlPath $DIR/master", "ServerAliveInterval 1")
	l.startMaster(host.Name)
	for range 3 {
		conn, err := l.dial(t.Context(), host.Name)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := conn.Dial(t.Context(), "127.0.0.1:1"); err == nil {
			t.Error("a closed port was reached")
		}
		// Long enough for a keepalive; then leave in the middle of a command's output.
		ended := make(chan error)
		go func() {
			_, err := conn.Run(t.Context(), remote.Script{Name: "chatter", Text: "sleep 1; touch busy; while echo more; do sleep 0.01; done"})
			ended <- err
		}()
		user.Eventually(t, "the command runs", func() bool { return os.Remove(host.Path("/home/alice/busy")) == nil })
		_ = conn.Close()
		if err := <-ended; err == nil {
			t.Error("the command outlived its connection")
		}
	}
	_ = l.dialer().Close()
	l.sh(`ssh -F config "$1" sleep 0.2; ssh -F config -O check "$1"`, host.Name)
	mustHaveLogged(t, "Connection from", 1, host)
}

func TestAMasterWaitsForAFreeSession(t *testing.T) {
	t.Parallel()
	host := sshdHost(t, "MaxSessions 2")
	l := newLaptop(t, "ControlPath $DIR/master")
	l.startMaster(host.Name)
	l.mustReach(slices.Repeat([]*lab.Host{host}, 8)...)
	l.sh(`ssh -F config -O check "$1"`, host.Name)
	mustHaveLogged(t, "Connection from", 1, host)
}

func TestAKilledCommandIsToldFromALostMaster(t *testing.T) {
	t.Parallel()
	host, l := sshdHost(t), newLaptop(t, "ControlPath $DIR/master")
	master := l.startMaster(host.Name)
	conn, err := l.dial(t.Context(), host.Name)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = conn.Run(t.Context(), remote.Script{Name: "killed", Text: "kill -KILL $$"})
	if _, exited := errors.AsType[*remote.ExitError](err); !exited {
		t.Errorf("got %v; want an exit code", err)
	}
	ended := make(chan error)
	go func() {
		_, err := conn.Run(t.Context(), remote.Script{Name: "long", Text: "touch busy; sleep 600"})
		ended <- err
	}()
	user.Eventually(t, "the command runs", func() bool { return os.Remove(host.Path("/home/alice/busy")) == nil })
	_ = master.Process.Kill()
	if err := <-ended; !remote.IsUnreachable(err) {
		t.Errorf("got %v; want a lost connection", err)
	}
}

func TestAgentForwardingByEachTransport(t *testing.T) {
	t.Parallel()
	for _, host := range lab.Start(t, lab.HostSpec{}, lab.HostSpec{SSHD: []string{onlyOpenSSHKex}}) {
		l := newLaptop(t, "IdentityAgent $DIR/agent")
		l.startAgent(labKey("bob"))
		conn, err := l.dial(t.Context(), host.Name)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		for _, forward := range []bool{false, true} {
			if _, err := conn.Run(t.Context(), remote.Script{Name: "list", Text: "ssh-add -l", ForwardAgent: forward}); (err == nil) != forward {
				t.Errorf("%s: forwarding is %v, and listing the keys gave %v", host.Name, forward, err)
			}
		}
	}
}

func TestAUselessMasterIsPassedOver(t *testing.T) {
	t.Parallel()
	hosts := sshdHosts(t, 2)
	stale := newLaptop(t, "ControlPath $DIR/master")
	master := stale.startMaster(hosts[0].Name)
	_, _ = master.Process.Kill(), master.Wait()
	stale.mustReach(hosts[0])

	cutOff := newLaptop(t, "ControlPath $DIR/master")
	cutOff.options.Timeout = 10 * time.Second
	cutOff.startMaster(hosts[1].Name)
	hosts[1].Cut(t)
	cutOff.mustReach(hosts[0])
	hosts[1].Mend(t)
	cutOff.sh(`ssh -F config "$1" true; ssh -F config -O check "$1"`, hosts[1].Name)
}

func TestAMasterServesAsAJumpHost(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t, "MaxSessions 0")
	hosts := hostsBehind(t, bastion, 2)
	l := jumpingThrough(t, bastion, "Host "+bastion.Name, "ControlPath $DIR/master")
	l.startMaster(bastion.Name)
	l.mustReach(hosts...)
	l.mustFail(hosts[0].Name+":23", "cannot reach port 23", "host is up")
	_ = l.dialer().Close()
	l.sh(`ssh -F config "$1" true; ssh -F config -O check "$2"`, hosts[0].Name, bastion.Name)
	mustHaveLogged(t, "Connection from", 1, bastion)
}
