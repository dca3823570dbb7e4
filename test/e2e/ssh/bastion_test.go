//go:build linux

package ssh_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func hostsBehind(t *testing.T, bastion *lab.Host, count int) []*lab.Host {
	t.Helper()
	return lab.Start(t, slices.Repeat([]lab.HostSpec{{Behind: bastion}}, count)...)
}

func jumpingThrough(t *testing.T, bastion *lab.Host, config ...string) *laptop {
	t.Helper()
	return newLaptop(t, slices.Concat(config, []string{"Host * !" + bastion.Name, "ProxyJump " + bastion.Name})...)
}

func TestFiftyHostsBehindOneStrictBastion(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t, "MaxStartups 3:100:4")
	hosts := hostsBehind(t, bastion, 50)
	jumpingThrough(t, bastion).mustReach(hosts...)
	mustHaveLogged(t, "Connection from", 1, bastion)

	t.Run("by a proxy command, which logs in for each", func(t *testing.T) {
		newLaptop(t, "Host * !"+bastion.Name, "ProxyCommand ssh -F $DIR/config -W %h:%p "+bastion.Name,
			"Host *", "KexAlgorithms curve25519-sha256").mustReach(hosts[:12]...)
	})
}

func TestManyDialsGetPastMaxStartups(t *testing.T) {
	t.Parallel()
	host := sshdHost(t, "MaxStartups 2:100:3")
	newLaptop(t).mustReach(slices.Repeat([]*lab.Host{host}, 20)...)
	mustHaveLogged(t, "Accepted publickey", 20, host)
}

func TestABastionThatRefusesIsTriedOnce(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t, "DenyUsers alice")
	l := jumpingThrough(t, bastion)
	var group sync.WaitGroup
	for _, name := range []string{"one", "two", "three", "four"} {
		group.Go(func() { l.mustFail(name, "jump host "+bastion.Name+": the login as alice was refused", bastion.Name) })
	}
	group.Wait()
	l.mustFail("five", "was refused", "-i")
	mustHaveLogged(t, "Connection from", 1, bastion)
}

func TestABastionThatHungUpIsDialledAgain(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t)
	host := hostsBehind(t, bastion, 1)[0]
	l := jumpingThrough(t, bastion)
	l.mustReach(host)
	bastion.Reset(t)
	user.Eventually(t, "the host is reached again", func() bool {
		_, err := l.whoami(host.Name)
		return err == nil
	})
	mustHaveLogged(t, "Accepted publickey", 2, bastion)
}

func TestJumpFlagAndItsFailures(t *testing.T) {
	t.Parallel()
	bastion := sshdHost(t, "Match User bob", "AllowTcpForwarding no")
	host := hostsBehind(t, bastion, 1)[0]
	through := func(jump string) *laptop {
		l := newLaptop(t, "IdentityFile "+labKey("alice"), "IdentityFile "+labKey("bob"))
		l.options.Jump = jump
		return l
	}
	l := through(bastion.Name)
	l.mustReach(host)
	l.mustFail(host.Name+":23", "cannot reach port 23: Connection refused", "host is up")
	through("bob@"+bastion.Name).mustFail(host.Name, "does not allow forwarding", "AllowTcpForwarding")
	through("nowhere").mustFail(host.Name, "jump host nowhere: the name is not known", "spelling")

	host.Cut(t)
	l = through(bastion.Name)
	l.options.Timeout = time.Second
	l.mustFail(host.Name, "timed out after 1s", "")
}

func TestALoopOfJumpHosts(t *testing.T) {
	t.Parallel()
	newLaptop(t, "Host a", "ProxyJump b", "Host b", "ProxyJump a").mustFail("a", "form a loop", "ProxyJump none")
}

func TestProxyCommandFailures(t *testing.T) {
	t.Parallel()
	newLaptop(t, `ProxyCommand sh -c 'printf "no token for %h\033[2J\n" >&2'`).
		mustFail("gpu", "ProxyCommand failed: no token for gpu[2J", "-v")
	newLaptop(t, "ProxyCommand no-such-proxy").mustFail("gpu", "no-such-proxy", "-v")
	newLaptop(t, "ProxyCommand echo HTTP/1.1 400").mustFail("gpu", `does not speak SSH: it says "HTTP/1.1 400"`, "port")

	hung := newLaptop(t, `ProxyCommand sh -c 'echo $$ >$DIR/pid; exec sleep 600'`)
	hung.options.Timeout = 2 * time.Second
	hung.mustFail("gpu", "timed out", "")
	hung.sh(`[ ! -e pid ] || ! kill -0 "$(cat pid)"`)

	bastion := sshdHost(t, "DenyUsers alice")
	refused := newLaptop(t, "Host gpu", "ProxyCommand ssh -F $DIR/config -W %h:%p "+bastion.Name)
	refused.mustFail("gpu", "Permission denied", "-v")
	refused.mustFail("gpu", "Permission denied", "-v")
	mustHaveLogged(t, "Connection from", 1, bastion)
}
