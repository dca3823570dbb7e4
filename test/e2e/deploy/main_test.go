//go:build linux

// Package deploy_test runs the built fleet against lab hosts with Docker.
package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

// Minors are never indexes here, so that taking one for the other shows.
var (
	oldHost        = lab.HostSpec{Minors: []int{3, 2, 1, 0}, Docker: true, Compose: lab.ComposeV1, DefaultRuntimeNvidia: true}
	newHost        = lab.HostSpec{Minors: []int{1, 0, 3, 2}, Docker: true, Compose: lab.ComposePlugin}
	oldPlainHost   = lab.HostSpec{Minors: []int{1, 2, 3, 0}, Docker: true, Compose: lab.ComposeV1, NoNvidiaRuntime: true}
	newDefaultHost = lab.HostSpec{Minors: []int{2, 3, 0, 1}, Docker: true, Compose: lab.ComposeStandalone, Buildx: true, DefaultRuntimeNvidia: true}
)

var pool = struct {
	sync.Mutex
	idle map[string][]*lab.Host
}{idle: map[string][]*lab.Host{}}

// borrow lends the test a host, which is reset afterwards: that is quicker than booting one.
func borrow(t *testing.T, spec lab.HostSpec) *lab.Host {
	t.Helper()
	lab.Require(t)
	key := fmt.Sprint(spec)
	var host *lab.Host
	pool.Lock()
	if idle := pool.idle[key]; len(idle) > 0 {
		host, pool.idle[key] = idle[0], idle[1:]
	}
	pool.Unlock()
	if host == nil {
		hosts, err := lab.Boot(spec)
		if err != nil {
			t.Fatal(err)
		}
		host = hosts[0]
	}
	t.Cleanup(func() {
		host.Reset(t)
		host.Run(t, "root", `docker image ls -q 'localhost/fleet/*/*/*' | xargs -r docker rmi -f; docker image prune -f`)
		pool.Lock()
		defer pool.Unlock()
		pool.idle[key] = append(pool.idle[key], host)
	})
	return host
}

// onBothGenerations runs test on a host with Compose 1 and on one with a later Compose.
func onBothGenerations(t *testing.T, test func(*testing.T, *lab.Host)) {
	for name, spec := range map[string]lab.HostSpec{"compose1": oldHost, "compose2": newHost} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, borrow(t, spec))
		})
	}
}

const (
	plainService = "services:\n  train:\n    build: .\n    init: true\n"
	// Networks take most of a container's start, so tests that need none leave them out.
	noNetwork  = "    network_mode: none\n"
	idleScript = "import time\nprint('up')\ntime.sleep(3600)\n"
)

// newProject gives login a project with the service train and the script fit, for hosts.
func newProject(t *testing.T, login string, hosts ...*lab.Host) *user.User {
	t.Helper()
	u := user.New(t, login)
	configure(u, "", hosts...)
	u.Write("docker/docker-compose.yml", plainService+noNetwork)
	u.Write("docker/Dockerfile", "FROM lab/cuda\n")
	u.Write("scripts/fit.py", idleScript)
	return u
}

func configure(u *user.User, more string, hosts ...*lab.Host) {
	var names []string
	for _, host := range hosts {
		names = append(names, fmt.Sprintf("%q", host.Name))
	}
	u.Write("fleet.toml", "default = \"machines\"\n"+more+"\n[groups]\nmachines = ["+strings.Join(names, ", ")+"]\n")
}

type document struct {
	Schema   int
	Error    *string
	Warnings []string
	Hosts    []hostResult
}

type hostResult struct {
	Host, Status  string
	Error         *string
	GPUs          []gpu
	Jobs          []job
	Built         bool
	FilesSent     int      `json:"files_sent"`
	CPUPercent    *float64 `json:"cpu_percent"`
	MemoryPercent *float64 `json:"memory_percent"`
}

type gpu struct {
	Index               int
	UUID, State, Reason string
	MemoryUsedMiB       *int `json:"memory_used_mib"`
	Holders             []holder
}

type holder struct{ Kind, Name, User string }

type job struct {
	ID, Name, Kind, User, Project, State string
	ExitCode                             *int `json:"exit_code"`
	GPUs                                 []int
	GPUUUIDs                             []string `json:"gpu_uuids"`
	Port                                 int
	Started, Ended                       *string
}

// ask runs fleet with --json, which must succeed.
func ask(u *user.User, args ...string) document {
	return user.Decode[document](u.OK(append([]string{"--json"}, args...)...))
}

// states returns a letter for each card: "fb?x" is free, busy, unknown and unusable.
func (h hostResult) states() string {
	letters := ""
	for _, gpu := range h.GPUs {
		letters += map[string]string{"free": "f", "busy": "b", "unknown": "?", "unusable": "x"}[gpu.State]
	}
	return letters
}

func states(u *user.User) string { return ask(u, "availability").Hosts[0].states() }

func running(t *testing.T, host *lab.Host) []string {
	t.Helper()
	return slices.Sorted(slices.Values(strings.Fields(host.Run(t, "root", "docker ps --format '{{.Names}}'"))))
}

var equal = user.Equal

// inside runs sh in a container.
func inside(t *testing.T, host *lab.Host, container, script string) string {
	t.Helper()
	return host.Run(t, "root", "docker exec -i "+container+" sh <<'END'\n"+script+"\nEND")
}

// holdStartsUntilTheEnd keeps a slow Python from outlasting the second in which fleet watches for a job that dies at once.
// The news of that end then takes longer than the second, as on a busy host.
func holdStartsUntilTheEnd(t *testing.T, host *lab.Host) {
	t.Helper()
	host.Before(t, "docker", `for last; do :; done
case "$2 $last" in "inspect alice_train_fit_"*) /usr/bin/docker wait "$last" >/dev/null 2>&1 ;; esac
[ "$1" != wait ] || sleep 2`)
	t.Cleanup(func() { host.Run(t, "root", "rm -f /usr/local/bin/docker") })
}
