//go:build linux

package podman_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// Each of these has a card of its own, or none.
func TestJobs(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{1, 0, 3, 2}, Podman: true})[0]
	for _, test := range []struct {
		name string
		run  func(*testing.T, *lab.Host)
	}{
		{"run, rerun and clean", runAndClean}, {"within a job", withinAJob}, {"with no supervisor", withNoSupervisor},
		{"yield and retry", yieldAndRetry}, {"a shell", aShell}, {"an image's own user", anImagesOwnUser},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(t, host)
		})
	}
}

func runAndClean(t *testing.T, host *lab.Host) {
	carol := newProject(t, "carol", "run", host)
	carol.Write("data.txt", "uploaded\n")
	const script = `cat data.txt; ls /dev | grep 'nvidia[0-9]'; echo m >$FLEET_OUT/m; ln -s /fleet/out/m $FLEET_OUT/best; echo err >&2; exit 4`
	first := carol.Fleet(inImage(script, "--gpu-ids", "0", "--name", "first")...).Exits(4).Says("err\n")
	equal(t, "stdout", first.Stdout, "uploaded\nnvidia1\n")
	carol.OK("ps", "--json").Says(`"kind":"container"`, `"exit_code":4`)
	carol.OK("show", "first").Says("lab/cuda, sha256:", "podman")
	carol.OK("fetch", "first")
	equal(t, "a result, by its link", carol.Fetched("best"), "m\n")

	carol.Write("data.txt", "edited\n")
	equal(t, "a rerun", carol.Fleet("rerun", "first").Exits(4).Stdout, first.Stdout)
	equal(t, "containers before a clean", containers(t, host, "carol", "run"), "2")

	host.Run(t, "carol", "podman commit --quiet --change VOLUME=/data $(podman create --name base lab/base true) with-volume; podman rm base")
	carol.OK("run", "--image", "with-volume", "--no-gpu", "--name", "astray", "--", "mkdir -p /data; echo weights | tee /model.pt /data/log")
	carol.OK("fetch")
	carol.Fleet("clean").Says("astray:/data/log", "astray:/model.pt")
	equal(t, "containers after a clean", containers(t, host, "carol", "run"), "1")
	carol.OK("clean", "--yes")
	equal(t, "containers after a yes", containers(t, host, "carol", "run"), "0")
}

const server = `import http.server, signal, sys, time
def save(*_):
    print("saving", flush=True); time.sleep(1); sys.exit(9)
signal.signal(signal.SIGTERM, save)
server = http.server.HTTPServer(("127.0.0.1", 6006), http.server.SimpleHTTPRequestHandler)
print("serving"); server.serve_forever()
`

func withinAJob(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "within", host)
	alice.Write("serve.py", server)
	alice.Write(".env", "TOKEN=hunter2hunter2\n")
	alice.OK("run", "-d", "--image", "lab/cuda", "--gpu-ids", "1", "--name", "server", "--", "python3", "serve.py")
	following := alice.Start("logs", "-f", "server").Await("serving")
	attached := alice.Start("attach", "server").Await("serving")
	inside := alice.Fleet("shell", "server", "--", "echo $PWD $TOKEN /dev/nvidia? ${#FLEET_JOB_ID}; exit 3").Exits(3)
	equal(t, "inside", inside.Stdout, "/workspace hunter2hunter2 /dev/nvidia0 12\n")
	equal(t, "command lines with the secret", host.Run(t, "root", "grep -ls 'hunter2hunte[r]' /proc/[0-9]*/cmdline || :"), "")

	bob := newProject(t, "bob", "within", host)
	bob.Fleet(inImage("true", "--gpu-ids", "1")...).Exits(4)
	bob.OK("ps", "--all-users").Says("server")

	tunnel := alice.Start("tunnel", "server", "6006").Await("http://127.0.0.1:")
	response, err := http.Get(regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(tunnel.Output()) + "serve.py")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	equal(t, "through the tunnel", string(body), server)
	tunnel.Signal(os.Interrupt).Wait()

	alice.OK("stop", "server", "--timeout", "60")
	equal(t, "times that it was asked to end", strings.Count(following.Wait().Stdout, "saving"), "1")
	attached.Wait().Says("was stopped")
	alice.OK("ps", "--json", "server").Says(`"exit_code":9`)
}

func withNoSupervisor(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "orphan", host)
	alice.OK(inImage("trap '' TERM; echo up; sleep 7011", "-d", "--gpu-ids", "2", "--name", "orphan")...)
	alice.AwaitLog("orphan", "up")
	id := host.Run(t, "alice", `podman ps --filter label=fleet.project=orphan --format '{{index .Labels "fleet.job"}}'`)
	host.Run(t, "alice", fmt.Sprintf("kill -KILL $(pgrep -f 'supervis[e] %s')", id))
	alice.OK("ps", "orphan").Says("running")
	newProject(t, "bob", "orphan", host).Fleet("run", "--gpu-ids", "2", "--", "true").Exits(4)

	alice.OK("kill", "orphan")
	equal(t, "what still runs", host.Run(t, "root", "pgrep -f 'slee[p] 7011' || :"), "")
	alice.OK("clean")
	equal(t, "containers", containers(t, host, "alice", "orphan"), "0")
}

func yieldAndRetry(t *testing.T, host *lab.Host) {
	bob := newProject(t, "bob", "low", host)
	const script = `cd $FLEET_CHECKPOINT; [ ! -e failed ] || exit 0; [ ! -e saved ] || { touch failed; exit 1; }
trap 'touch saved; exit' TERM; echo up; while :; do sleep 0.1; done`
	bob.OK(inImage(script, "-d", "--gpu-ids", "3", "--name", "low", "--priority", "low", "--retries", "1")...)
	bob.AwaitLog("low", "up")
	newProject(t, "carol", "low", host).OK("run", "--gpu-ids", "3", "--", "true")
	bob.OK("wait", "low")
	bob.OK("logs", "low").Says("yields its GPUs", "attempt 3")
}

func aShell(t *testing.T, host *lab.Host) {
	bob := newProject(t, "bob", "shell", host)
	bob.Write("note", "first\n")
	window := bob.OpenWindow()
	window.Enter("fleet shell --no-gpu --image lab/base --name mine").Await("started").Enter("cat note").Await("first")
	bob.Write("note", "second\n")
	window.Enter("until grep -q second note; do sleep 0.1; done; echo fol'lows'").Await("follows")
	window.Resize(91, 31).Enter("until [ \"$(stty size)\" = '31 91' ]; do sleep 0.1; done; echo re'sized'").Await("resized")
	window.Enter("sh -c 'echo sleep$((1)); exec sleep 7012'").Await("sleep1").Press("C-c").Enter("echo aw'ake'").Await("awake")
	bob.OK("stop", "mine", "--timeout", "600")
	window.Await("was stopped").AwaitLast(user.Prompt)
	window.Enter("clear; fleet run -t --no-gpu --image lab/base -- 'test -t 0 && echo quick; exit 3'; echo code=$?").Await("quick\ncode=3")
}

func anImagesOwnUser(t *testing.T, host *lab.Host) {
	image := host.StartRegistry(t, lab.RegistryOptions{})
	name := image.Push(t, "team/own:1", lab.ImageConfig{User: "1000:1000"})
	host.Run(t, "root", fmt.Sprintf(`printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' >/etc/containers/registries.conf.d/lab.conf`, image.Address))
	alice := newProject(t, "alice", "own", host)
	alice.Fleet("run", "--no-gpu", "--image", image.Address+"/none").Exits(125).Says("cannot pull", "podman login")

	const script = "id -u; umask 077; mkdir $FLEET_OUT/d ckpt/d; echo a >$FLEET_OUT/d/result; echo b >ckpt/d/shared"
	equal(t, "its user", alice.OK("run", "--no-gpu", "--image", name, "--", script).Stdout, "1000\n")
	equal(t, "the result's owner", host.Run(t, "alice", "stat -c %U .fleet/*/*/projects/*/own*/outputs/job-*/d/result"), "alice")
	alice.OK("fetch")
	equal(t, "what was fetched", alice.Fetched("result")+alice.Fetched("shared"), "a\nb\n")
	alice.OK("clean", "--results", "--yes")
	equal(t, "what is left", host.Run(t, "root", "find /home/alice/.fleet -name shared -path '*/own*'"), "")
}
