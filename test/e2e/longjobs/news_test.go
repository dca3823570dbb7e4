//go:build linux

package longjobs_test

import (
	"fmt"
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestNewsOfABatch(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	alice := newUser(t, "alice", hosts[0].Name+","+hosts[1].Name, "")
	write := func(name, command string) string {
		alice.Write(name+".toml", fmt.Sprintf("command = %q\n[matrix]\nn = [0, 1]\n", command))
		return name + ".toml"
	}
	letGo := func(name string) {
		for _, host := range hosts {
			host.Run(t, "alice", "touch ~/"+name)
		}
	}

	followed := lab.StartEndpoint(t)
	alice.Fleet("batch", write("followed", "exit {n}"), "--notify", followed.URL).Exits(1)
	equal(t, "with a client there", allMessages(t, followed, hosts...), "The batch `followed` has ended: 1 done, 1 failed, 0 stopped")

	apart := lab.StartEndpoint(t)
	alice.OK("batch", write("apart", gate("apart")), "--detach", "--notify", apart.URL)
	letGo("apart")
	for _, m := range awaitMessages(t, apart, 2) {
		equal(t, "from a host that cannot reach the other", fmt.Sprint(m.State, m.Tasks), "unknown{1 0 0 1}")
	}

	linked := lab.StartEndpoint(t)
	alice.OK("keys", "mesh")
	alice.OK("batch", write("linked", gate("linked")), "--detach", "--notify", linked.URL)
	letGo("linked")
	equal(t, "from hosts that can", allMessages(t, linked, hosts...), "The batch `linked` has ended: 2 done, 0 failed, 0 stopped")
}
