//go:build linux

// Package badhost_test runs the built fleet against sets in which one host
// hangs, holds its launch lock or has a full disk.
package badhost_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

type document struct {
	Tasks []struct {
		State    string
		Attempts int
	}
	Hosts []struct {
		Host, Status, Error string
		Jobs                []struct{ State string }
	}
}

func statuses(r user.Result) string {
	var all []string
	for _, host := range user.Decode[document](r).Hosts {
		all = append(all, host.Status)
	}
	return strings.Join(all, " ")
}

var sets atomic.Int32

// startPair boots two hosts. The one that is to be bad comes first, so that it wins every tie.
func startPair(t *testing.T, badSpec, goodSpec lab.HostSpec) (u *user.User, bad, good *lab.Host) {
	t.Helper()
	number := sets.Add(1)
	badSpec.Name, goodSpec.Name = fmt.Sprint("bad", number), fmt.Sprint("good", number)
	hosts := lab.Start(t, badSpec, goodSpec)
	u = user.New(t, "alice")
	u.Write("fleet.toml", fmt.Sprintf("default = \"%s,%s\"\n[limits]\ncpu = 100\nmemory = 100\n", badSpec.Name, goodSpec.Name))
	return u, hosts[0], hosts[1]
}

func exists(host *lab.Host, file string) bool {
	_, err := os.Stat(host.Path(file))
	return err == nil
}

// awaitNoProcess waits until all that alice's sessions started has ended.
func awaitNoProcess(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "alice has no process on "+host.Name, func() bool {
		return host.Run(t, "root", "ps -o stat=,comm= -U alice | grep -v -e '^Z' -e sshd || :") == ""
	})
}

// never is a time-out that no test outlasts, so what happens under it has not waited for the bad host.
const never = "--connect-timeout=1h"

var (
	// The bad host has more free cards, and so ranks first.
	larger  = lab.HostSpec{GPUs: 4}
	smaller = lab.HostSpec{GPUs: 2}
)

func withDocker(spec lab.HostSpec) lab.HostSpec {
	spec.Docker, spec.Compose = true, lab.ComposePlugin
	return spec
}

func addService(u *user.User) {
	u.Write("docker/docker-compose.yml", "services:\n  train:\n    image: lab/cuda\n    init: true\n    network_mode: none\n")
	u.Write("scripts/fit.py", "import time\ntime.sleep(3600)\n")
}

func containers(t *testing.T, host *lab.Host) int {
	t.Helper()
	return len(strings.Fields(host.Run(t, "root", "docker ps -q")))
}

// awaitContainers also checks that the client is still waiting for the other host by then.
func awaitContainers(t *testing.T, client *user.Process, host *lab.Host, count int) {
	t.Helper()
	user.Eventually(t, fmt.Sprint(count, " containers run on ", host.Name), func() bool { return client.Ended() || containers(t, host) == count })
	if client.Ended() {
		t.Fatal(client.Wait())
	}
}

func awaitFile(t *testing.T, host *lab.Host, file string) {
	t.Helper()
	user.Eventually(t, file+" is on "+host.Name, func() bool { return exists(host, file) })
}

// addBatch writes a batch of six tasks, each of which notes its start, and then runs rest.
func addBatch(u *user.User, keys, rest string) {
	u.Write("b.toml", keys+"command = 'echo {n} >>/tmp/starts; "+rest+"'\n[matrix]\nn = [1, 2, 3, 4, 5, 6]\n")
}

// starts returns the numbers of the tasks that have started on the hosts, sorted.
func starts(hosts ...*lab.Host) string {
	var all []string
	for _, host := range hosts {
		text, _ := os.ReadFile(host.Path("/tmp/starts")) // missing until the first start
		all = append(all, strings.Fields(string(text))...)
	}
	slices.Sort(all)
	return strings.Join(all, "")
}

func awaitStarts(t *testing.T, count int, hosts ...*lab.Host) {
	t.Helper()
	user.Eventually(t, fmt.Sprint(count, " tasks have started"), func() bool { return len(starts(hosts...)) >= count })
}

// tasks returns the first letter of each task's state and its attempts, sorted.
func tasks(r user.Result) string {
	var all []string
	for _, task := range user.Decode[document](r).Tasks {
		all = append(all, fmt.Sprint(task.State[:1], task.Attempts))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

const eachDoneOnce = "d1 d1 d1 d1 d1 d1"
