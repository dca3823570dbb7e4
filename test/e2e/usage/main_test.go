//go:build linux

// Package usage_test looks at who has used the cards, and at those that are held and idle.
package usage_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

func newUser(t *testing.T, login, project string, hosts ...*lab.Host) *user.User {
	t.Helper()
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	u := user.New(t, login)
	u.Write("fleet.toml", fmt.Sprintf("project = %q\ndefault = %q\n[limits]\ncpu = 100\nmemory = 100\n", project, strings.Join(names, ",")))
	return u
}

type card struct {
	IdleSince *time.Time `json:"idle_since"`
	Holders   []struct{ Since time.Time }
}

type row struct {
	Key             string
	GPUHours        float64 `json:"gpu_hours"`
	Utilization     *float64
	Jobs, Running   int
	MeanWaitSeconds float64 `json:"mean_wait_seconds"`
}

type document struct {
	Hosts []struct {
		Status  string
		GPUs    []card
		Waiting int
		Jobs    []struct{ Name, State, Note string }
	}
	Usage []row
}

func ask(u *user.User, args ...string) document {
	return user.Decode[document](u.OK(append(args, "--json")...))
}

// states returns "NAME STATE" for each of the jobs that the pattern names.
func states(u *user.User, pattern string) string {
	var all []string
	for _, j := range ask(u, "ps", pattern).Hosts[0].Jobs {
		all = append(all, j.Name+" "+j.State)
	}
	return strings.Join(all, ", ")
}
