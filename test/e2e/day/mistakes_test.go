//go:build linux

package day_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestANewcomersGuesses(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]

	const onlyLocal = "only this machine was asked"
	inWrongFolder := user.New(t, "alice")
	inWrongFolder.OK("ps", "train").Says("no jobs", onlyLocal)
	inWrongFolder.Fleet("logs", "train").Exits(1).Says(onlyLocal)
	inWrongFolder.Fleet("run", "--gpus", "64", "--", "true").Exits(4).Says(onlyLocal)
	inWrongFolder.OK("on", "local", "ps", "train").Omits(onlyLocal)

	alice := newProject(t, "alice", "guesses", host)
	alice.Fleet("logs", "train").Exits(1).Omits(onlyLocal)
	alice.Write("sweep.toml", "command = 'echo value {lr}'\n[matrix]\nlr = [0.1, 0.2]\n")
	alice.OK("batch", "sweep.toml")
	alice.OK("logs", "sweep/lr=0.1").Says("value 0.1").Omits("value 0.2")

	alice.OK("run", "--detach", "--", "sleep", "600")
	alice.OK("run", "--queue", "--name", "second", "--", "true")
	alice.OK("logs", "second").Says("second is pending")
}
