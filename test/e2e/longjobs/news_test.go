//go:build linux

package longjobs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestNewsOfAJob(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	endpoint := lab.StartEndpoint(t)
	alice := newUser(t, "alice", host.Name, fmt.Sprintf("[notify]\nurl = %q\ncommand = 'cat >>news.json'\n", endpoint.URL))
	alice.Fleet("run", "--notify", "example.org/"+lab.EndpointSecret, "--", "true").Exits(2).Says("https://").Omits(lab.EndpointSecret)
	alice.OK("hold", "--for", "1s")

	endpoint.Hang()
	endpoint.Refuse(503)
	alice.Fleet("run", "--wait", "--name", "fit", "--", "exit 3").Exits(3)
	user.Eventually(t, "the host calls", func() bool { return endpoint.Requests() == 1 })
	newUser(t, "bob", host.Name, "").OK("run", "--", "true") // the one card is free
	if processes := host.Run(t, "root", "ps -eo args="); !strings.Contains(processes, "curl") || strings.Contains(processes, lab.EndpointSecret) {
		t.Errorf("curl must run, with no URL on its command line:\n%s", processes)
	}
	equal(t, "files with the URL", host.FilesHolding(t, lab.EndpointSecret), "")
	endpoint.Wake()

	equal(t, "the news", allMessages(t, endpoint, host), "`fit` on `"+host.Name+"` has failed, with exit code 3")
	m := endpoint.Messages()[0]
	equal(t, "its fields", fmt.Sprint(m.Name, " ", m.Host, " ", m.State, " ", *m.ExitCode), "fit "+host.Name+" failed 3")
	equal(t, "what the command got", host.Run(t, "alice", `grep -o '"state":"[a-z]*"' ~/news.json`), `"state":"failed"`)
	alice.OK("logs", "fit").Says("HTTP status 503", "at try 2").Omits(lab.EndpointSecret)
}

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

	alice.OK("on", hosts[0].Name, "batch", write("grown", gate("grown")), "--detach")
	waiting := alice.Start("wait", "grown", "--timeout", "10")
	alice.OK("ps") // by when that has seen the batch on one host
	alice.OK("batch", "grown.toml", "--detach")
	user.Eventually(t, "the other host has a task", func() bool { return strings.Contains(alice.OK("free").Stdout, "0 of 2 GPUs free") })
	hosts[0].Run(t, "alice", "touch ~/grown")
	waiting.Wait().Exits(124)
	letGo("grown")
	alice.OK("wait", "grown").Says("2 done")

	linked := lab.StartEndpoint(t)
	alice.OK("keys", "mesh")
	alice.OK("batch", write("linked", gate("linked")), "--detach", "--notify", linked.URL)
	letGo("linked")
	equal(t, "from hosts that can", allMessages(t, linked, hosts...), "The batch `linked` has ended: 2 done, 0 failed, 0 stopped")
}
