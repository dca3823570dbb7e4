//go:build linux

// Package editors_test reaches into running jobs: with tunnels, and with the real ssh, sftp, scp and rsync.
package editors_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

// program is every job's. It serves its folder on $FLEET_PORT, on the ports that it is given and on a socket, and ends when told to.
const program = `import http.server, os, socketserver, sys, threading, time
class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(*_): pass
servers = [socketserver.ThreadingTCPServer(("127.0.0.1", int(port)), Files) for port in [os.environ["FLEET_PORT"]] + sys.argv[1:]]
servers.append(socketserver.ThreadingUnixStreamServer("/tmp/%s.sock" % os.environ["FLEET_PORT"], Files))
for server in servers:
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
open("where", "w").write(" ".join([os.getcwd()] + [os.environ[name] for name in ("FLEET_GPU_UUIDS", "WORD", "FLEET_PORT")]) + "\n")
print("serving", open("where").read(), flush=True)
while not os.path.exists("end"):
    time.sleep(0.05)
`

// tellWhere prints within a job what program has written to its file "where".
const tellWhere = `echo "$(pwd -P) $FLEET_GPU_UUIDS $WORD $FLEET_PORT"`

func TestReachingIntoJobs(t *testing.T) {
	// The jobs' ports must not depend on sshd's forwarding.
	spec := lab.HostSpec{GPUs: 4, Docker: true, Compose: lab.ComposePlugin, SSHD: []string{"AllowTcpForwarding no"}}
	started := lab.Start(t, spec, lab.HostSpec{GPUs: 1})
	for name, test := range map[string]func(*testing.T, *lab.Host){
		"bare":    aBareJob,
		"image":   aJobInAnImage,
		"service": aTaskOfALockedDownService,
		"task":    aTask,
		"ports":   twoPeoplesServersDoNotCollide,
		"block":   func(t *testing.T, host *lab.Host) { aBlockServesTheNextJobOfItsName(t, host, started[1]) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, started[0])
		})
	}
}

func newProject(t *testing.T, login, name string, hosts ...*lab.Host) *user.User {
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	u := user.New(t, login).In(name)
	// The lab's hosts have this machine's load.
	u.Write("fleet.toml", fmt.Sprintf("default = %q\n[limits]\ncpu = 100\nmemory = 100\n", strings.Join(names, ",")))
	u.Write("serve.py", program)
	u.Write(".env", "WORD="+login+"-"+name+"\n")
	return u
}

// awaitTask returns the name of the project's task.
func awaitTask(t *testing.T, u *user.User, project string) (name string) {
	t.Helper()
	type listed struct{ Name, Kind, Project string }
	user.Eventually(t, "the task runs", func() bool {
		for _, j := range user.Decode[struct{ Hosts []struct{ Jobs []listed } }](u.OK("ps", "--json")).Hosts[0].Jobs {
			if j.Project == project && j.Kind != "queue" {
				name = j.Name
			}
		}
		return name != ""
	})
	return name
}

var serving = regexp.MustCompile(`serving (.* (\d+)\n)`)

// awaitServer returns the job's file "where", and its $FLEET_PORT.
func awaitServer(t *testing.T, u *user.User, name string) (where, port string) {
	t.Helper()
	var match []string
	user.Eventually(t, name+" serves", func() bool {
		logs := u.Fleet("logs", "--state", "running,failed", name)
		match = serving.FindStringSubmatch(logs.Stdout)
		if strings.Contains(logs.Stdout, "Error") {
			t.Fatal(logs)
		}
		return match != nil
	})
	return match[1], match[2]
}

var tunnelURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`)

func openTunnel(u *user.User, args ...string) (_ *user.Process, urls []string) {
	tunnel := u.StartWithOnePipe(append([]string{"tunnel"}, args...)...).Await("Ctrl-C")
	return tunnel, tunnelURL.FindAllString(tunnel.Output(), -1)
}

func get(t *testing.T, transport *http.Transport, url string) string {
	t.Helper()
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

// A client is OpenSSH's programs with a job's block. They run outside the project, and may ask nothing.
type client struct {
	*user.User
	alias, config string
}

func newClient(u *user.User, args ...string) client {
	block := u.OK(append([]string{"ssh-config"}, args...)...).Stdout
	elsewhere := u.In("elsewhere")
	elsewhere.Write("config", block+"Host *\n  BatchMode yes\n")
	return client{elsewhere, strings.Fields(block)[1], elsewhere.Path("config")}
}

func (c client) args(more ...string) []string { return append([]string{"-F", c.config}, more...) }

func (c client) ssh(command string) user.Result {
	return c.WithProgram("ssh").Fleet(c.args(c.alias, command)...)
}
