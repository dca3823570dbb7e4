//go:build linux

// Package rollout_test runs the built fleet's init, rollout and ship against lab hosts.
package rollout_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var pool struct {
	sync.Mutex
	idle []*lab.Host
}

// borrow lends the test hosts with four cards, whose minors are not their
// indexes, and with the fewest sessions that fleet needs. They are
// reset afterwards, which is quicker than booting others.
func borrow(t *testing.T, n int) []*lab.Host {
	t.Helper()
	t.Parallel()
	lab.Require(t)
	pool.Lock()
	hosts := append([]*lab.Host{}, pool.idle[:min(n, len(pool.idle))]...)
	pool.idle = pool.idle[len(hosts):]
	pool.Unlock()
	for len(hosts) < n {
		booted, err := lab.Boot(lab.HostSpec{Minors: []int{1, 0, 3, 2}, Docker: true, Compose: lab.ComposePlugin, SSHD: []string{"MaxSessions 2"}})
		if err != nil {
			t.Fatal(err)
		}
		hosts = append(hosts, booted...)
	}
	t.Cleanup(func() {
		for _, host := range hosts {
			host.Reset(t)
			host.Run(t, "root", `rm -f `+plantedDocker+`
				docker image ls --format '{{.Repository}}:{{.Tag}}' | grep -v -e ^lab/ -e ^python: -e '<none>' | xargs -r docker rmi -f
				docker image prune -f`)
		}
		pool.Lock()
		defer pool.Unlock()
		pool.idle = append(pool.idle, hosts...)
	})
	return hosts
}

const plantedDocker = "/usr/local/bin/docker"

// idle is a rollout that is ready at once, and stops at once. A network would take much of its start.
const idle = idleOnline + "network = 'none'\n"

const idleOnline = `image = "lab/cuda"
command = ["sleep", "1d"]
init = true
ready = "true"
`

// newProject gives login a fleet.toml in which table is [rollout.tf].
func newProject(t *testing.T, login, table string, hosts ...*lab.Host) *user.User {
	t.Helper()
	u := user.New(t, login)
	u.Write("fleet.toml", fmt.Sprintf("default = 'machines'\n[groups]\nmachines = [%q]\n[rollout.tf]\n%s", names(hosts), table))
	return u
}

func names(hosts []*lab.Host) string {
	var all []string
	for _, host := range hosts {
		all = append(all, host.Name)
	}
	return strings.Join(all, ",")
}

type seconds struct{ Image, Stop, Start, Ready *float64 }

type hostResult struct {
	Host, Status, Running string
	ImageID               string `json:"image_id"`
	BytesSent             int64  `json:"bytes_sent"`
	LayersSent            int    `json:"layers_sent"`
	Seconds               seconds
	Straggler             []string
	Samples               []struct {
		OK      bool
		Seconds seconds
	}
	Jobs []struct{ ID, Name, State string }
	GPUs []struct{ State string }
}

func hostsOf(r user.Result) []hostResult {
	return user.Decode[struct{ Hosts []hostResult }](r).Hosts
}

// outcome returns the status of each host, and which container it runs.
func outcome(r user.Result) (all []string) {
	for _, host := range hostsOf(r) {
		all = append(all, host.Status+":"+host.Running)
	}
	return all
}

// cards returns a letter for each card of the first host: f for free, b for busy.
func cards(u *user.User) (letters string) {
	for _, gpu := range hostsOf(u.OK("availability", "--json"))[0].GPUs {
		letters += gpu.State[:1]
	}
	return letters
}

// claimed returns the cards as carol sees them. She may not use Docker, so only claims tell her.
func claimed(t *testing.T, host *lab.Host) string { return cards(newProject(t, "carol", "", host)) }

func inspect(t *testing.T, host *lab.Host, format string) string {
	t.Helper()
	return host.Run(t, "root", "docker container inspect --format '"+format+"' tf")
}

// running returns the id and name of each running container.
func running(t *testing.T, host *lab.Host) string {
	t.Helper()
	return host.Run(t, "root", "docker ps --format '{{.ID}} {{.Names}}'")
}

// build makes an image of base and a layer of random bytes.
func build(t testing.TB, host *lab.Host, name, base string, kilobytes int) {
	t.Helper()
	host.Run(t, "root", fmt.Sprintf("printf 'FROM %s\\nRUN head -c %d /dev/urandom >$(mktemp -p /)\\n' | docker build -q --no-cache -t %s -", base, kilobytes*1000, name))
}

func imageID(t *testing.T, host *lab.Host, name string) string {
	t.Helper()
	return host.Run(t, "root", "docker image ls -q --no-trunc "+name)
}

var equal = user.Equal
