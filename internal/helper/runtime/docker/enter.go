//go:build linux

package docker

import (
	"cmp"
	"context"
	"os/exec"
	"slices"

	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// noDetachKeys names bytes that no keyboard sends. Docker would else keep Ctrl-P for itself.
const noDetachKeys = "--detach-keys=\xff,\xfe,\xfe,\xff"

// rareDetachKeys is for docker exec, which takes only ASCII. Ctrl-^ then reaches the program with the next key.
const rareDetachKeys = "--detach-keys=ctrl-^,ctrl-@,ctrl-_,ctrl-@,ctrl-^,ctrl-_"

// hangUpScript sends SIGHUP to the process that docker exec has started with the mark $1, and to its group. Only such a one has no parent.
const hangUpScript = `for p in /proc/[0-9]*; do
grep -qs "$1" "$p/environ" && grep -qs '^PPid:.0$' "$p/status" && { kill -s HUP -- "-${p#/proc/}" || kill -s HUP "${p#/proc/}"; }
done`

// Find returns the runtime of a container that runs, whoever has started it.
func Find(dirs hostdir.Dirs, containerID string) runtime.Runtime {
	return &ImageContainer{Container{Dirs: dirs, id: containerID}}
}

// Note implements runtime.Runtime. Docker's log takes only what the container prints.
func (c *Container) Note(ctx context.Context, text string) error {
	return c.Exec(ctx, runtime.Command{Text: sh.Quote("echo", "fleet: "+text) + " >>/proc/1/fd/2"}).Run()
}

// Exec implements runtime.Runtime.
func (c *Container) Exec(ctx context.Context, command runtime.Command) *exec.Cmd {
	id, err := c.find(ctx)
	args, hangUpArgs := ExecArgs(id, command)
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Err = cmp.Or(err, cmd.Err)
	cmd.Cancel = func() error {
		_, _ = Call(context.WithoutCancel(ctx), hangUpArgs...)
		return cmd.Process.Kill()
	}
	return cmd
}

// ExecArgs returns the arguments that run a command in a container, and those that hang up on it: it goes on when its client goes.
func ExecArgs(id string, command runtime.Command) (args, hangUpArgs []string) {
	mark := "FLEET_EXEC_ID=" + job.NewID()
	args = []string{"exec", "-i", "--env=" + mark}
	if command.Terminal != nil {
		args = append(args, "-t", "--env=TERM="+command.Terminal.Type, rareDetachKeys)
	}
	args = slices.Concat(args, []string{"--", id}, runtime.InShell(command.Text))
	return args, []string{"exec", "--", id, "sh", "-c", hangUpScript, "sh", mark}
}
