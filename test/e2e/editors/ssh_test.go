//go:build linux

package editors_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func aBareJob(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "bare", host)
	alice.OK("run", "-d", "--name", "bare", "--", "python3", "serve.py")
	where, port := awaitServer(t, alice, "bare")
	c := newClient(alice, "bare")
	equal(t, "the alias", c.alias, "bare")
	commandsLandInside(t, c, where)
	filesLandInside(t, c)
	equal(t, "the cards", c.ssh("nvidia-smi -i $CUDA_VISIBLE_DEVICES --query-gpu=uuid --format=csv,noheader").Stdout, strings.Fields(where)[1]+"\n")

	c.Write("tree/deep/file", "synced\n")
	c.WithProgram("rsync").OK("-a", "-e", "ssh -F "+c.config, "tree", "bare:")
	equal(t, "what rsync has sent", c.ssh("cat tree/deep/file").Stdout, "synced\n")
	c.WithProgram("sh").OK("-c", `ssh -F config bare yes | head -n 1`)

	user.New(t, "bob").Fleet("on", host.Name, "ssh-config", "bare").Exits(1).Says("not yours")
	user.New(t, "bob").Fleet("on", host.Name, "tunnel", "bare").Exits(1).Says("not yours")

	forwarder := portsLandInside(t, c, where, port, "17001")
	tunnel, _ := openTunnel(alice, "bare")
	endJob(t, c)
	forwarder.Wait().Says("bare has ended")
	tunnel.Wait().Exits(1).Says("bare has ended")
	user.Eventually(t, "the job has ended", func() bool { return strings.Contains(alice.OK("ps", "bare").Stdout, "done") })
	alice.OK("logs", "bare").Omits("left running")
	c.ssh("true").Exits(255).Says("bare is done")
}

func aJobInAnImage(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "image", host)
	alice.OK("run", "-d", "--name", "image", "--image", "lab/cuda", "--", "python3", "serve.py", "6006")
	where, port := awaitServer(t, alice, "image")
	c := newClient(alice, "image")
	commandsLandInside(t, c, where)
	filesLandInside(t, c)
	equal(t, "the cards", c.ssh("ls /dev/nvidia[0-9]* | wc -l").Stdout, "1\n")

	forwarder := portsLandInside(t, c, where, port, "17002")
	tunnel, urls := openTunnel(alice, "image", "6006")
	equal(t, "a port that is not published", get(t, new(http.Transport), urls[0]+"where"), where)
	endJob(t, c)
	forwarder.Wait().Says("image has ended")
	tunnel.Wait().Exits(1).Says("image has ended")
}

func aTask(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "task", host)
	alice.Write("sweep.toml", "command = 'python3 serve.py # {lr}'\nsource = ['./setup.sh']\n[matrix]\nlr = [0.5]\n")
	alice.Write("setup.sh", "echo noise from the setup; export FROM_SETUP=yes\n")
	alice.OK("batch", "sweep.toml", "--detach")
	name := awaitTask(t, alice, "task")
	where, _ := awaitServer(t, alice, name)
	_, urls := openTunnel(alice, name)
	equal(t, "the task's page", get(t, new(http.Transport), urls[0]+"where"), where)
	c := newClient(alice, name)
	equal(t, "a command", c.ssh(tellWhere+"; echo $FROM_SETUP").Stdout, where+"yes\n")
	endJob(t, c)
}

// endJob goes on until the job's end has hung up on it.
func endJob(t *testing.T, c client) {
	if result := c.ssh("touch end; sleep 3600"); result.Code <= 128 || result.Code == 255 {
		t.Errorf("exit code %d, want that of a signal: %s", result.Code, result)
	}
}

func commandsLandInside(t *testing.T, c client, where string) {
	ssh := c.WithProgram("ssh")
	result := ssh.StartWithInput(strings.NewReader("typed\n"), c.args(c.alias, tellWhere+"; cat >&2; exit 7")...).Wait().Exits(7)
	equal(t, "stdout", result.Stdout, where)
	equal(t, "stderr, with no word of ssh's", result.Stderr, "typed\n")

	result = ssh.StartWithInput(strings.NewReader(tellWhere+"\nexit 3\n"), c.args("-T", c.alias)...).Wait().Exits(3)
	equal(t, "a script on stdin, as VS Code sends it", result.Stdout+result.Stderr, where)

	terminal := ssh.OnTerminal(c.args(c.alias)...)
	terminal.Type(`until [ "$(stty size)" = "24 80" ]; do sleep 0.1; done; sh -c 'echo "$TERM-$WORD"; exec sleep 3600'` + "\n")
	terminal.Await("xterm-" + strings.Fields(where)[2]).Type("\x03").Await("^C")
	terminal.Type("exit 9\n").Wait().Exits(9)
}

func filesLandInside(t *testing.T, c client) {
	large := strings.Repeat(rand.Text(), 200_000) // more than a window of the relay
	c.Write("it's large", large)
	c.Write("commands", "mkdir made\nput \"it's large\" made/a\nrename made/a made/b\nchmod 751 made/b\nls -l made\nget made/b back\n")
	c.WithProgram("sftp").OK(c.args("-b", "commands", c.alias)...).Says("-rwxr-x--x")
	if c.Read("back") != large {
		t.Error("the file has changed on its way there and back")
	}
	c.Write("folder/small", "copied\n")
	c.WithProgram("scp").OK(c.args("-rp", "folder", c.alias+":~/made")...)
	equal(t, "in the job's folder", c.ssh("cat made/folder/small; wc -c <made/b").Stdout, fmt.Sprintf("copied\n%d\n", len(large)))
}

// portsLandInside returns the ssh that forwards them.
func portsLandInside(t *testing.T, c client, where, port, socksPort string) *user.Process {
	toPort, toSocket := c.Path("port.sock"), c.Path("socket.sock")
	forwarder := c.WithProgram("ssh").Start(c.args("-N", "-o", "ExitOnForwardFailure=yes", "-D", "127.0.0.1:"+socksPort,
		"-L", toPort+":localhost:"+port, "-L", toSocket+":/tmp/"+port+".sock", c.alias)...)
	user.Eventually(t, "ssh listens", func() bool {
		_, err := os.Stat(toSocket)
		return err == nil || forwarder.Ended()
	})
	for _, socket := range []string{toPort, toSocket} {
		dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
		equal(t, "through -L "+socket, get(t, &http.Transport{DialContext: dial}, "http://job/where"), where)
	}
	socks := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "socks5", Host: "127.0.0.1:" + socksPort})}
	equal(t, "through -D", get(t, socks, "http://127.0.0.1:"+port+"/where"), where)
	return forwarder
}

func aBlockServesTheNextJobOfItsName(t *testing.T, first, second *lab.Host) {
	alice := newProject(t, "alice", "it's 100% a project", first, second)
	alice.Env = []string{"FLEET_OWNER=ann", "XDG_CONFIG_HOME=" + alice.Home + "/my 100% config"}
	start := func(host *lab.Host, word string) {
		alice.OK("on", host.Name, "run", "-d", "--no-gpu", "--name", "next", "-e", "WORD="+word, "--", "sleep 3600")
	}
	start(second, "earlier")
	c := newClient(alice, "next")
	c.Env = nil
	equal(t, "the first job", c.ssh("echo $WORD").Stdout, "earlier\n")

	// Neither the hang-up nor the end of its session reaches this process.
	const stubborn = "sleep 36001"
	c.ssh(`(trap '' HUP; exec setsid ` + stubborn + `) </dev/null >/dev/null 2>&1 &`).Exits(0)
	count := func() string { return second.Run(t, "root", "pgrep -fcx '"+stubborn+"' || :") }
	user.Eventually(t, "the process runs on without its ssh", func() bool { return count() == "1" })
	attached := c.WithProgram("ssh").Start(c.args("next", "echo $$ >pid; echo started; exec sleep 3600")...).Await("started")
	attached.Signal(syscall.SIGKILL).Wait()
	c.ssh("while kill -0 $(cat pid); do sleep 0.1; done").Exits(0)
	alice.OK("stop", "next")
	equal(t, "processes that have outlasted the job", count(), "0")

	start(first, "later")
	if err := os.RemoveAll(alice.Home + "/my 100% config"); err != nil {
		t.Fatal(err)
	}
	result := c.ssh("echo $WORD")
	equal(t, "the next job, on another host and with a new key", result.Stdout+result.Stderr, "later\n")
	alice.OK("kill", "next")
}
