//go:build linux

package results_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestCleanKeepsToThisProjectAndSavesItsLogs(t *testing.T) {
	alice := newUser(t, startHosts(t, 1)...)
	thesis, toy := newProject(alice, "thesis"), newProject(alice, "toy")
	thesis.OK("run", "--", "echo accuracy 0.93")
	toy.OK("run", "--", "echo hello")
	toy.OK("clean").Says("removed 1 ended job", "--all-projects")
	equal(t, "jobs", jobs(toy), "[thesis:done]")
	equal(t, "the removed job's log", readOnly(t, toy, "results/*/fleet-logs/*"), "hello\n")

	toy.Fleet("clean", "--all-projects").Exits(2).Says("thesis", "--yes")
	toy.Fleet("clean", "--all-projects", "--results", "--yes").Exits(2)
	thesis.OK("logs").Says("accuracy 0.93")
	toy.OK("clean", "--all-projects", "--yes")
	equal(t, "jobs", jobs(toy), "[]")
}

func TestTheLastCopyOfAResultGoesOnlyAfterAYes(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newProject(newUser(t, host), "project")
	train := func() { alice.OK("run", "--", "echo 111 >out/model") }
	refused := func(why, content string) {
		t.Helper()
		alice.Fleet("clean", "--results").Exits(2).Says("out/model", "never fetched", "--yes")
		equal(t, "the model that "+why, onHost(t, host, "model"), content)
	}
	removed := func(why string, flags ...string) {
		t.Helper()
		alice.OK(append([]string{"clean", "--results"}, flags...)...)
		equal(t, "the model that "+why, onHost(t, host, "model"), "")
	}

	train()
	refused("was never fetched", "111")
	alice.OnTerminal("clean", "--results").Await("out/model").Await("?").Type("n\n").Wait().Exits(1)
	alice.OK("fetch")
	rewrite(t, host, "model", "222")
	refused("has changed since", "222")
	alice.OK("fetch")
	alice.Write("results/"+host.Name+"/out/model", "overwritten here\n")
	refused("is no longer here", "222")
	alice.OK("fetch", "--to", "../archive")
	removed("was fetched elsewhere")

	train()
	removed("was given up", "--yes")
	train()
	alice.OnTerminal("clean", "--results").Await("?").Type("y\n").Wait().Exits(0)
	equal(t, "the model after a yes", onHost(t, host, "model"), "")

	withSweep(alice, "swept").OK("batch", "sweep.toml")
	removed("a batch brought home")
}

func TestAContainerWithTheLastCopyOfAFileStays(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	alice := newProject(newUser(t, host), "project")
	alice.OK("run", "--name", "tidy", "--image", "lab/cuda", "--", "mkdir -p /root/.cache && echo x >/root/.cache/x && echo x >/tmp/x && echo x >out/x")
	alice.OK("run", "--name", "forgetful", "--image", "lab/cuda", "--", "mkdir /app && echo weights >/app/model.pt")
	alice.OK("clean").Says("removed 1 ended job", "forgetful:/app/model.pt")
	equal(t, "containers", host.Run(t, "root", "docker ps -a --format '{{.Names}}'"), "forgetful")
	alice.OK("clean", "--yes")
	equal(t, "containers after a yes", host.Run(t, "root", "docker ps -aq"), "")
}

func TestAJobThatIsRemovedMeanwhileIsNoFailure(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	alice := newProject(newUser(t, host), "project")
	alice.OK("run", "--name", "stays", "--image", "lab/cuda", "--", "echo kept")
	host.Before(t, "docker", `[ "$1" != logs ] || /usr/bin/docker rm goes >/dev/null 2>&1`)
	for _, command := range []string{"fetch", "clean"} {
		alice.OK("run", "-d", "--name", "goes", "--image", "lab/cuda", "--", "sleep 1d")
		alice.OK("kill", "goes")
		equal(t, "jobs before "+command, len(jobs(alice)), "2")
		alice.OK(command)
		equal(t, "logs after "+command, readOnly(t, alice, "results/*/fleet-logs/*"), "kept\n")
	}
	equal(t, "jobs", jobs(alice), "[]")
}
