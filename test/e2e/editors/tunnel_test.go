//go:build linux

package editors_test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func twoPeoplesServersDoNotCollide(t *testing.T, host *lab.Host) {
	people := []*user.User{newProject(t, "bob", "board", host), newProject(t, "carol", "board", host)}
	for _, u := range people {
		u.OK("run", "-d", "--no-gpu", "--name", u.Login, "--", "python3", "serve.py")
	}
	for _, u := range people {
		where, port := awaitServer(t, u, u.Login)
		tunnel, urls := openTunnel(u, u.Login)
		equal(t, "the URLs", urls, "[http://127.0.0.1:"+port+"/]")
		equal(t, "the page of "+u.Login, get(t, new(http.Transport), urls[0]+"where"), where)
		tunnel.Signal(syscall.SIGINT).Wait().Exits(130).Says(port + " ($FLEET_PORT)")
		u.OK("ps", u.Login).Says("running")
	}
}

func aTaskOfALockedDownService(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "service", host)
	alice.Write("docker/docker-compose.yml", `services:
  web:
    image: lab/cuda
    user: '4321'
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp]
    environment: [WORD=service]
    ports: ['17860:7860']
    volumes: ['../serve.py:/serve.py']
`)
	// A batch publishes none of its service's ports.
	alice.Write("web.toml", "service = 'web'\ncommand = 'cd /tmp && python3 /serve.py 7860'\n")
	alice.OK("batch", "web.toml", "--detach")
	name := awaitTask(t, alice, "service")
	where, port := awaitServer(t, alice, name)
	_, urls := openTunnel(alice, name)
	equal(t, "the URLs", urls, "[http://127.0.0.1:17860/ http://127.0.0.1:"+port+"/]")
	for _, url := range urls {
		equal(t, "the page at "+url, get(t, new(http.Transport), url+"where"), where)
	}
	c := newClient(alice, name)
	c.Write("sent", "")
	c.WithProgram("scp").OK(c.args("sent", name+":/tmp")...)
	equal(t, "a command, and the owner of a file", c.ssh("cd /tmp; "+tellWhere+"; stat -c %u sent").Stdout, where+"4321\n")
}
