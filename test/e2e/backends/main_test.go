//go:build linux

// Package backends_test runs the same tests on every backend: a host's own cards, and a real Slurm.
package backends_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

// A backend is a host with two cards to give out.
type backend struct {
	host      *lab.Host
	node      *lab.Host // that has the cards
	scheduler string    // as fleet.toml names it
	kind      string    // of its jobs
}

var backends = map[string]func(*testing.T) backend{
	"direct": func(t *testing.T) backend {
		host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
		return backend{host: host, node: host, kind: "process"}
	},
	"slurm": func(t *testing.T) backend {
		c := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 2})
		return backend{host: c.Login, node: c.Nodes[0], scheduler: "slurm", kind: "slurm"}
	},
}

// A suiteTest has a project of its own, and leaves no job running.
type suiteTest struct {
	name string
	run  func(*testing.T, backend, *user.User)
}

func runOnEveryBackend(t *testing.T, tests []suiteTest) {
	t.Parallel()
	for name, start := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			for _, test := range tests {
				t.Run(test.name, func(t *testing.T) { test.run(t, b, b.newProject(t, test.name)) })
			}
		})
	}
}

func (b backend) newProject(t *testing.T, name string) *user.User {
	u := user.New(t, "alice").In(name)
	// The lab's hosts have this machine's load.
	u.Write("fleet.toml", fmt.Sprintf("default = %q\n[limits]\ncpu = 100\nmemory = 100\n[hosts.%[1]s]\nscheduler = %q\n", b.host.Name, b.scheduler))
	return u
}

type listedJob struct {
	ID, Name, Kind, State, Note string
	ExitCode                    *int `json:"exit_code"`
	GPUs                        []int
}

func (j listedJob) ending() string {
	if j.ExitCode == nil {
		return j.State
	}
	return fmt.Sprint(j.State, " ", *j.ExitCode)
}

// find returns the job that ps lists under that name, or one in the state "unlisted".
func find(u *user.User, name string) listedJob {
	jobs := user.Decode[struct{ Hosts []struct{ Jobs []listedJob } }](u.OK("ps", "--json")).Hosts[0].Jobs
	if i := slices.IndexFunc(jobs, func(j listedJob) bool { return j.Name == name }); i >= 0 {
		return jobs[i]
	}
	return listedJob{State: "unlisted"}
}
