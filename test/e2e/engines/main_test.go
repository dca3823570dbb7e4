//go:build linux

// Package engines_test has the tests of what differs between makes and versions of Docker.
package engines_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

// newProject gives alice a project on hosts. Its rollout tf and its service train run until they are stopped.
func newProject(t *testing.T, hosts ...*lab.Host) *user.User {
	t.Helper()
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	u := user.New(t, "alice")
	u.Write("fleet.toml", fmt.Sprintf(`default = 'machines'
[groups]
machines = [%q]
[limits]
cpu = 100
[rollout.tf]
image = 'lab/cuda'
command = ['sleep', '1d']
gpus = 1
init = true
ready = 'true'
network = 'none'
`, strings.Join(names, ",")))
	u.Write("docker/compose.yaml", service(""))
	return u
}

func service(more string) string {
	return "services:\n  train: {image: lab/cuda, init: true, network_mode: none, command: sleep 1d" + more + "}\n"
}
