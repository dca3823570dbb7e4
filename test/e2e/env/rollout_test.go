//go:build linux

package env_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
)

func TestARolloutHasTheValuesThatComposeGives(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, compose5Host)[0]
	alice := newProject(t, "[rollout.serve]\nimage = 'lab/base'\nnetwork = 'none'\nenv = ['V_TOKEN', 'V_WHO=the key']\n", host)
	want := withRandomValues(t, alice)
	want["V_WHO"] = "the key"
	alice.OK("rollout", "serve", "--", "sleep", "3600")
	sameValues(t, "rollout", host.Run(t, "root", "docker exec serve python3 -c '"+printValues+"'"), 1, want)

	alice.Write(".env", `TOKEN="hunter2`)
	alice.Fleet("rollout", "serve").Exits(2).Says(".env, line 1").Omits("hunter2")
	alice.OK("rollout", "serve", "--stop", "--stop-timeout", "1")
}
