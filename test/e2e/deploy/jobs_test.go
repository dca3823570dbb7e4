//go:build linux

package deploy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestStopTouchesOnlyWhatWasNamed(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	alice.Write("scripts/fit2.py", idleScript)
	alice.OK("deploy", "train", "--script", "fit", "-n", "1")
	alice.OK("deploy", "train", "--script", "fit2", "-n", "1")
	bob.OK("deploy", "train", "--script", "fit", "-n", "1")

	alice.OK("stop", "train", "--script", "fit", "--dry-run").Says("would stop 1 job")
	equal(t, "after a dry run", states(alice), "bbbf")
	alice.OK("stop", "train", "--script", "fit").Says("stopped 1 job")
	equal(t, "claims", len(strings.Fields(host.Run(t, "root", "ls /var/tmp/fleet/claims"))), "2")
	equal(t, "running", running(t, host), "[alice_train_fit2_1 bob_train_fit_2]")
	equal(t, "cards", states(alice), "fbbf")
	alice.OK("stop", "train", "--script", "fit").Says("already ended")

	for _, pattern := range []string{"fit", "bob_train_fit_2", "alice_train"} {
		alice.Fleet("stop", pattern).Exits(1).Says("no job matches "+pattern, "hint:")
	}
	other := newProject(t, "alice", host)
	configure(other, `project = "other"`, host)
	other.Fleet("stop", "train").Exits(1)

	alice.Fleet("kill", "*", "--all-users").Exits(2).Says("bob_train_fit_2", "--yes")
	alice.OnTerminal("kill", "bob_*", "--all-users").Await("[y/N]").Type("n\n").Wait().Exits(1).Says("bob_train_fit_2")
	equal(t, "running after a no", running(t, host), "[alice_train_fit2_1 bob_train_fit_2]")
	alice.OnTerminal("kill", "bob_*", "--all-users").Await("[y/N]").Type("y\n").Wait().Exits(0)
	killed := ask(bob, "ps").Hosts[0].Jobs[0]
	equal(t, "bob's job", fmt.Sprint(killed.State, " ", *killed.ExitCode, killed.GPUs), "stopped 137 [2]")
	equal(t, "everybody's jobs", len(ask(alice, "ps", "--all-users").Hosts[0].Jobs), "3")
	alice.OK("kill", "*", "--all-users", "--yes").Says("alice_train_fit2_1")
	equal(t, "cards", states(alice), "ffff")
}

func TestOwnersOfOneLoginAreApart(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	ann, ben := newProject(t, "alice", host), newProject(t, "alice", host)
	ann.Env = []string{"FLEET_OWNER=ann"}
	ben.Write("../.config/fleet/fleet.toml", `owner = "ben"`)
	ann.OK("deploy", "train", "--script", "fit", "-n", "1")
	ben.OK("deploy", "train", "--script", "fit", "-n", "1")
	ann.OK("kill", "*")
	ann.OK("clean", "--results")
	equal(t, "running", running(t, host), "[ben_train_fit_1]")
	equal(t, "ben's script", inside(t, host, "ben_train_fit_1", "ls /scripts"), "fit.py")
	equal(t, "holder", ask(ann, "free").Hosts[0].GPUs[1].Holders, "[{container ben_train_fit_1 ben}]")
}

func TestTheFabfilesContainersAreListedAndStopped(t *testing.T) {
	t.Parallel()
	host := borrow(t, oldHost)
	host.Run(t, "root", `echo 'alice_lee:x:1900:1900::/nonexistent:/bin/false' >>/etc/passwd
		start() { docker run -d --init -e NVIDIA_VISIBLE_DEVICES=$2 --name $1 lab/cuda sleep 3600; }
		start alice_train_fit_gpu_0 0; start alice_train_fit_2_1 1; start alice_lee_train_fit_2 2; start bob_train_fit_3 3`)
	alice := newProject(t, "alice", host)
	alice.OK("ps").Says("alice_train_fit_gpu_0", "alice_train_fit_2_1").Omits("alice_lee", "bob")
	alice.OK("stop", "train", "--script", "fit")
	equal(t, "running", running(t, host), "[alice_lee_train_fit_2 alice_train_fit_2_1 bob_train_fit_3]")
	equal(t, "person", ask(alice, "free").Hosts[0].GPUs[2].Holders[0].User, "alice_lee")
	alice.OK("clean")
	alice.OK("ps").Says("alice_train_fit_gpu_0")
}

// openGate makes a file in the first job's container from outside, since the job's end would kill a "docker exec".
func openGate(t *testing.T, host *lab.Host, file string) {
	t.Helper()
	host.Run(t, "root", ": >/proc/$(docker inspect -f '{{.State.Pid}}' alice_train_fit_0)/root"+file)
}

func TestLogs(t *testing.T) {
	t.Parallel()
	first, second := borrow(t, newHost), borrow(t, newHost)
	alice := newProject(t, "alice", first, second)
	alice.Write("scripts/fit.py", `import os, sys, time
print("loss 1", flush=True)
print("loss 2 on stderr", file=sys.stderr, flush=True)
while not os.path.exists("/more"): time.sleep(0.05)
print("\x1b[2Jother " + "x" * 9000, flush=True)
while not os.path.exists("/go"): time.sleep(0.05)
print("last words", end="")
sys.exit(7)
`)
	alice.OK("deploy", "train", "--script", "fit", "-n", "1")
	follow := alice.Start("logs", "-f", "train")
	// Docker reads stdout and stderr apart, so only a wait puts their lines in order.
	user.Eventually(t, "stderr is in both logs", func() bool { return strings.Count(follow.Output(), "loss 2") == 2 })
	openGate(t, first, "/more")
	openGate(t, second, "/more")
	user.Eventually(t, "both hosts are followed", func() bool { return strings.Count(follow.Output(), "other") == 2 })
	latest := alice.Start("on", first.Name, "logs", "-f", "--tail", "1", "--no-prefix").Await("other")
	grepped := alice.OK("logs", "--grep", `^loss \d`).Says("loss 1", "loss 2 on stderr").Omits("other")
	equal(t, "lines", strings.Count(grepped.Stdout, "\n"), "4")
	alice.OnTerminal("logs").Wait().Exits(0).Says("other").Omits("\x1b[2J")

	openGate(t, first, "/go")
	follow.Await("last words")
	latest.Wait().Exits(0).Says("x\nlast words\n").Omits("loss")
	if follow.Ended() {
		t.Error("following ended while a job still ran")
	}
	openGate(t, second, "/go")
	follow.Wait().Exits(0).Says("other " + strings.Repeat("x", 9000) + "\n")

	equal(t, "tail", alice.OK("on", first.Name, "logs", "--tail", "1").Stdout, first.Name+" alice_train_fit_0 | last words\n")
	var line struct{ Host, Name, Line string }
	if err := json.NewDecoder(strings.NewReader(alice.OK("on", first.Name, "logs", "--json", "-n1").Stdout)).Decode(&line); err != nil {
		t.Fatal(err)
	}
	equal(t, "JSON line", line, "{"+first.Name+" alice_train_fit_0 last words}")
	ended := ask(alice, "ps").Hosts[0].Jobs[0]
	equal(t, "ended job", fmt.Sprint(ended.State, " ", *ended.ExitCode, " ", ended.Ended != nil), "failed 7 true")

	alice.OK("on", first.Name, "deploy", "train", "--script", "fit", "-n", "1")
	if jobs := ask(alice, "on", first.Name, "ps").Hosts[0].Jobs; len(jobs) != 2 || jobs[0].Name != "alice_train_fit_0" || jobs[1].ID != ended.ID {
		t.Errorf("the ended job was not kept under another name: %+v", jobs)
	}
	alice.OK("logs", ended.ID).Says("last words")
}

func TestNotebooksGetPortsTokensAndATunnel(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	alice := newProject(t, "alice", host)
	alice.Write("docker/docker-compose.yml", plainService+`    command: sh -c 'echo "$$JUPYTER_TOKEN" >/tmp/token; exec python3 -m http.server -d /tmp 8888'`)
	host.Run(t, "bob", "docker run -d -p 127.0.0.1:4440:80 lab/base sleep 3600")
	alice.OK("deploy", "train", "-n", "2").Says("tunnel alice_train_notebook_0")
	equal(t, "ports", host.Run(t, "root", "docker port alice_train_notebook_0; docker port alice_train_notebook_1"),
		"8888/tcp -> 127.0.0.1:4441\n8888/tcp -> 127.0.0.1:4442")

	alice.Fleet("tunnel", "train").Exits(2).Says("several notebooks")
	tunnel := alice.StartWithOnePipe("tunnel", "alice_train_notebook_1").Await("Ctrl-C")
	url := regexp.MustCompile(`(http://\S+/)\?token=(\w{20,})`).FindStringSubmatch(tunnel.Output())
	if url == nil {
		t.Fatalf("no URL with a token in %s", tunnel.Output())
	}
	user.Eventually(t, "the notebook answers through the tunnel with its token", func() bool {
		response, err := http.Get(url[1] + "token")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body) == url[2]+"\n"
	})
	tunnel.Signal(syscall.SIGINT).Wait().Exits(130)

	const readToken = "until [ -s /tmp/token ]; do sleep 0.1; done; cat /tmp/token"
	alice.OK("deploy", "train", "-n", "1", "--port", "5000", "--bind", "0.0.0.0", "--token", "a $b")
	equal(t, "chosen port", host.Run(t, "root", "docker port alice_train_notebook_2 | head -n 1"), "8888/tcp -> 0.0.0.0:5000")
	equal(t, "chosen token", inside(t, host, "alice_train_notebook_2", readToken), "a $b")
	alice.Env = []string{"JUPYTER_TOKEN=from-shell"}
	alice.OK("deploy", "train", "--no-port")
	equal(t, "no port", host.Run(t, "root", "docker port alice_train_notebook_3"), "")
	equal(t, "the shell's token", inside(t, host, "alice_train_notebook_3", readToken), "from-shell")
	alice.Start("tunnel", "alice_train_notebook_3", "8888").Await("/?token=from-shell")
}
