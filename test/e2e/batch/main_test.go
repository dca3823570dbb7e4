//go:build linux

// Package batch_test runs fleet batch against lab hosts.
package batch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var dockerHost = lab.HostSpec{Minors: []int{1, 0, 3, 2}, Docker: true, Compose: lab.ComposePlugin}

// newProject gives login a project for hosts, with the batch file b.toml.
func newProject(t testing.TB, login, batch string, hosts ...*lab.Host) *user.User {
	t.Helper()
	u := user.New(t, login)
	configure(u, "", hosts...)
	u.Write("b.toml", batch)
	return u
}

func configure(u *user.User, more string, hosts ...*lab.Host) {
	var names []string
	for _, host := range hosts {
		names = append(names, fmt.Sprintf("%q", host.Name))
	}
	u.Write("fleet.toml", "default = \"machines\"\n[groups]\nmachines = ["+strings.Join(names, ", ")+"]\n"+noLimits+more)
}

// The lab's hosts have this machine's load.
const (
	noLimits = "[limits]\ncpu = 100\nmemory = 100\n"
	maxGPUs  = "max_gpus = 3\n"
)

// withOtherTools gives a host bash for sh, as Red Hat's systems have, and another awk.
func withOtherTools(t *testing.T, host *lab.Host) *lab.Host {
	t.Helper()
	host.Run(t, "root", `ln -s "$(command -v bash)" /usr/local/bin/sh && ln -s "$(command -v gawk || command -v busybox)" /usr/local/bin/awk`)
	return host
}

// numbers returns a [matrix] in which n goes from 1 to count.
func numbers(count int) string {
	text := "\n[matrix]\nn = ["
	for n := range count {
		text += fmt.Sprint(n+1, ", ")
	}
	return text + "]\n"
}

// A task with this command notes its start on its host, and lasts until it is let go.
const gated = `command = 'echo {n} $FLEET_GPU_UUIDS >>/tmp/starts; echo up {n}; until [ -e /tmp/go ] || [ -e /tmp/go{n} ]; do sleep 0.1; done'` + "\n"

func starts(t *testing.T, host *lab.Host) []string {
	t.Helper()
	return strings.FieldsFunc(host.Run(t, "root", "cat /tmp/starts 2>/dev/null || :"), func(r rune) bool { return r == '\n' })
}

func awaitStarts(t *testing.T, host *lab.Host, count int) {
	t.Helper()
	user.Eventually(t, fmt.Sprint(count, " tasks have started on ", host.Name), func() bool { return len(starts(t, host)) >= count })
}

// awaitRecord waits until a task that has ended is on record. Its card is free, and may have the next task, before that.
func awaitRecord(t *testing.T, u *user.User, task int) {
	t.Helper()
	user.Eventually(t, "the task's end is on record", func() bool { return status(u).Tasks[task].State != "running" })
}

// awaitQuiet waits until the host has no worker or runner.
func awaitQuiet(t *testing.T, host *lab.Host) {
	t.Helper()
	user.Eventually(t, "the workers end", func() bool { return host.Run(t, "root", "ps -eo args= | grep 'helper queu[e]-' || :") == "" })
}

type document struct {
	Warnings []string
	Hosts    []struct {
		Host, Status string
		Jobs         []task
		GPUs         []struct{ State string }
		Partitions   []struct {
			Total int `json:"gpus_total"`
		}
	}
	Tasks []task
}

type task struct {
	ID, Name, Kind, State, Host, Note, Results string
	ExitCode                                   *int `json:"exit_code"`
	Attempts                                   int
	GPUs                                       []int
	GPUUUIDs                                   []string `json:"gpu_uuids"`
	Slurm                                      struct{ ID, Nodes string }
}

// batch runs b.toml, which must end with code.
func batch(u *user.User, code int, flags ...string) document {
	return user.Decode[document](u.Fleet(append([]string{"batch", "b.toml", "--json"}, flags...)...).Exits(code))
}

func status(u *user.User) document {
	return user.Decode[document](u.Fleet("batch", "b.toml", "--json", "--status"))
}

// states returns the first letter of each task's state, and its attempts.
func (d document) states() string {
	var words []string
	for _, task := range d.Tasks {
		words = append(words, fmt.Sprint(task.State[:1], task.Attempts))
	}
	return strings.Join(words, " ")
}

var equal = user.Equal
