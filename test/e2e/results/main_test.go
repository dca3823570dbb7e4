//go:build linux

// Package results_test checks, with the built fleet, that work is never lost or mixed up.
package results_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

// startHosts boots hosts that have one card and no Docker.
func startHosts(t *testing.T, count int) []*lab.Host {
	t.Helper()
	t.Parallel()
	specs := make([]lab.HostSpec, count)
	for i := range specs {
		specs[i].GPUs = 1
	}
	return lab.Start(t, specs...)
}

// settings turns the load limits off, since all lab hosts show the load of the tests.
func settings(hosts ...*lab.Host) string {
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return "default = '" + strings.Join(names, ",") + "'\n[limits]\ncpu = 100\nmemory = 100\n[deploy]\noutputs = ['out']\n"
}

// newUser has the hosts in her own file, so that her folders need no fleet.toml.
func newUser(t *testing.T, hosts ...*lab.Host) *user.User {
	t.Helper()
	u := user.New(t, "alice")
	u.In(".config/fleet").Write("fleet.toml", settings(hosts...))
	return u
}

// newProject returns u in a folder that is a project.
func newProject(u *user.User, dir string) *user.User {
	project := u.In(dir)
	project.Write("fleet.toml", "")
	return project
}

type document struct {
	Hosts []struct {
		Jobs           []job
		FilesFetched   int `json:"files_fetched"`
		FilesUnchanged int `json:"files_unchanged"`
		ResultsRemoved int `json:"results_removed"`
	}
	Tasks []job
}

type job struct{ ID, Name, State, Project, Host, Code string }

func ask(u *user.User, args ...string) document {
	return user.Decode[document](u.OK(append([]string{"--json"}, args...)...))
}

// jobs returns PROJECT:STATE for each job that ps lists.
func jobs(u *user.User) (all []string) {
	for _, host := range ask(u, "ps").Hosts {
		for _, j := range host.Jobs {
			all = append(all, j.Project+":"+j.State)
		}
	}
	return all
}

// onHost returns the content of the files of that name that fleet keeps for alice on host.
func onHost(t *testing.T, host *lab.Host, name string) string {
	t.Helper()
	return host.Run(t, "root", "find /home/alice/.fleet -type f -name '"+name+"' -exec cat {} +")
}

// readOnly returns the content of the one local file that pattern matches.
func readOnly(t *testing.T, u *user.User, pattern string) string {
	t.Helper()
	names, err := filepath.Glob(u.Path(pattern))
	if err != nil || len(names) != 1 {
		t.Fatalf("%s matches %q: %v", pattern, names, err)
	}
	content, err := os.ReadFile(names[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
