//go:build linux

package deploy_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// All lab hosts show the load of the tests, which would keep run from choosing one.
const noLoadLimit = "[limits]\ncpu = 100\nmemory = 100\n"

// awaitPage waits until the server at url has a page called name.
func awaitPage(t *testing.T, url, name string) {
	t.Helper()
	user.Eventually(t, url+" serves "+name, func() bool {
		response, err := http.Get(url + name)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body) == name+"\n"
	})
}

var tunnelURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`)

func TestAServicesOwnPortsArePublishedAndTunnelled(t *testing.T) {
	t.Parallel()
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		const serve = "mkdir /a /b; echo app >/a/app; echo board >/b/board; httpd -p 7860 -h /a; exec httpd -f -p 80 -h /b"
		alice := newProject(t, "alice", host)
		configure(alice, noLoadLimit, host)
		alice.Write("docker/docker-compose.yml", plainService+"    ports: ['7860:7860', '6006:80']\n    command: sh -c '"+serve+"'\n")
		jobs := ask(alice, "deploy", "train", "-n", "2").Hosts[0].Jobs
		for _, j := range jobs {
			equal(t, "the port of "+j.Name, host.Run(t, "root", "docker port "+j.Name+" 7860"), fmt.Sprint("127.0.0.1:", j.Port))
			equal(t, "ports beyond loopback", host.Run(t, "root", "docker port "+j.Name+" | grep -v 127.0.0.1 || :"), "")
		}
		equal(t, "the port in ps", ask(alice, "ps", jobs[1].Name).Hosts[0].Jobs[0].Port, fmt.Sprint(jobs[1].Port))

		tunnel := alice.StartWithOnePipe("tunnel", jobs[1].Name).Await("Ctrl-C")
		urls := tunnelURL.FindAllString(tunnel.Output(), -1)
		if len(urls) != 4 {
			t.Fatalf("want the two ports, the notebook's and $FLEET_PORT in %s", tunnel.Output())
		}
		awaitPage(t, urls[0], "app")
		awaitPage(t, urls[1], "board")
		tunnel.Signal(syscall.SIGINT).Wait().Exits(130)

		alice.OK("run", "-d", "--name", "web", "--service", "train", "--", serve)
		host.Run(t, "root", "until docker exec web pidof httpd | grep ' '; do sleep 0.1; done; docker exec web rm /bin/sh") // as in a distroless image
		tunnel = alice.StartWithOnePipe("tunnel", "web", "80").Await("Ctrl-C")
		awaitPage(t, strings.Join(tunnelURL.FindAllString(tunnel.Output(), -1), " "), "board")
	})
}

func TestAServiceWritesToItsBindsWhoeverItRunsAs(t *testing.T) {
	t.Parallel()
	const write = "touch /work/new /work/sub/new"
	onBothGenerations(t, func(t *testing.T, host *lab.Host) {
		alice := newProject(t, "alice", host)
		configure(alice, noLoadLimit, host)
		service := plainService + noNetwork + "    volumes: ['../work:/work']\n"
		alice.Write("work/sub/notes", "old\n")
		run := func(text string) string { return alice.OK("run", "--service", "train", "--", text).Stdout }

		alice.Write("docker/docker-compose.yml", service+"    user: '4321'\n")
		equal(t, "as the service's user", run(write+" && echo new >>/work/sub/notes && id -u"), "4321\n")

		alice.Write("docker/docker-compose.yml", service)
		alice.Write("docker/Dockerfile", "FROM lab/cuda\nUSER 4322:4322\n")
		equal(t, "as the image's user", run(write+" && echo new >>/work/sub/notes && id -u"), "4322\n")
		host.Run(t, "root", "printf 'FROM lab/cuda\nUSER 4323\n' | docker build -q -t localhost/fleet/a/user/image -")
		inImage := alice.OK("run", "--image", "localhost/fleet/a/user/image", "--", "echo new >work/new && echo new >>work/sub/notes && id -u")
		equal(t, "in an image that is no service", inImage.Stdout, "4323\n")

		alice.Write("docker/Dockerfile", "FROM lab/cuda\n")
		if err := os.Chmod(alice.Path("work"), 0o777); err != nil {
			t.Fatal(err)
		}
		equal(t, "the modes that root sees", run("stat -c %a /work /work/sub/notes"), "777\n644\n")
	})
}
