//go:build linux

// Package env_test checks what the built fleet makes of .env, and which secrets leave the client, on every route.
package env_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var (
	compose1Host = lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposeV1}
	compose5Host = lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposePlugin}
)

var equal = user.Equal

// newProject turns the load limits off, since all lab hosts show the load of the tests.
func newProject(t *testing.T, config string, hosts ...*lab.Host) *user.User {
	t.Helper()
	var names []string
	for _, host := range hosts {
		names = append(names, "'"+host.Name+"'")
	}
	alice := user.New(t, "alice")
	alice.Write("fleet.toml", "default = 'machines'\n[groups]\nmachines = ["+strings.Join(names, ", ")+"]\n[limits]\ncpu = 100\nmemory = 100\n"+config)
	return alice
}

// printValues is Python that prints the variables of the tests as a line of JSON.
const printValues = `import json, os; print(json.dumps({k: v for k, v in os.environ.items() if k.startswith("V_")}), flush=True)`

// sameValues checks that output has count lines from printValues, each with exactly the values of want.
func sameValues(t *testing.T, route, output string, count int, want map[string]string) {
	t.Helper()
	found := 0
	for line := range strings.Lines(output) {
		start := strings.Index(line, `{"V_`)
		if start < 0 {
			continue
		}
		found++
		var got map[string]string
		if err := json.Unmarshal([]byte(line[start:]), &got); err != nil {
			t.Fatalf("%s: %v: %s", route, err, line)
		}
		compareValues(t, route, got, want)
	}
	if found != count {
		t.Errorf("%s: %d jobs printed their values, want %d:\n%s", route, found, count, output)
	}
}

func compareValues(t *testing.T, what string, got, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if have, set := got[name]; !set || have != value {
			t.Errorf("%s: %s is %q (set: %v), want %q", what, name, have, set, value)
		}
	}
	if len(got) > len(want) {
		t.Errorf("%s: %d values, want %d", what, len(got), len(want))
	}
}
