//go:build linux

// Package podman_test has the tests of jobs in an image on hosts where nobody has Docker.
package podman_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

func newProject(t *testing.T, login, name string, hosts ...*lab.Host) *user.User {
	t.Helper()
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	u := user.New(t, login)
	const settings = "project = %q\ndefault = 'machines'\n[groups]\nmachines = [%q]\n[limits]\ncpu = 100\n[deploy]\noutputs = ['ckpt']\n"
	u.Write("fleet.toml", fmt.Sprintf(settings, name, strings.Join(names, ",")))
	return u
}

// inImage returns the arguments that run a script in lab/cuda.
func inImage(script string, flags ...string) []string {
	return append(append([]string{"run", "--image", "lab/cuda"}, flags...), "--", script)
}

// containers counts those that the login's Podman has of a project.
func containers(t *testing.T, host *lab.Host, login, project string) int {
	t.Helper()
	return len(strings.Fields(host.Run(t, login, "podman ps --all --quiet --filter label=fleet.project="+project)))
}
