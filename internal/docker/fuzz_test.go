package docker

import (
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/remote"
)

func FuzzInventory(f *testing.F) {
	f.Add(`container {"id":"c1","name":"/ann_s_fit_0","status":"exited","runtime":"nvidia",` +
		`"env":["NVIDIA_VISIBLE_DEVICES=0"],"mounts":["/home/ann"]}` + "\naccount ann\nstate ok")
	f.Add(`container {"id":"c2","name":"/n","status":"running","requests":[{"Driver":"nvidia","Count":9}],` +
		`"labels":{"fleet.version":"1","fleet.name":"n","fleet.login":"ann"}}` + "\nnodes c2 nvidia0")
	f.Fuzz(func(t *testing.T, text string) {
		inventory := container.ParseInventory(strings.Split(text, "\n"))
		if err := inventory.Err(); err == nil && !strings.Contains(text, "state ok") || err != nil && hint.Of(err) == "" {
			t.Fatalf("it is %q: %v", inventory.Access, err)
		}
		for _, c := range inventory.Containers {
			j := inventory.Describe(c, job.NewPerson("ann", ""), container.StopMarks{})
			if j.Mine && c.Labels.Login != "ann" && !strings.HasPrefix(c.Name, "ann_") || j.State.Ended() != (j.ExitCode != nil) {
				t.Fatalf("%+v is %+v", c, j)
			}
			if ids := c.Grant().IDs; len(ids) > 256+len(text) {
				t.Fatalf("%d cards", len(ids))
			}
		}
	})
}

// After arguments that are taken, Docker must read the next word as an option, so that one is checked.
func FuzzDockerArgs(f *testing.F) {
	f.Add("-it --ipc host --device=/dev/fuse -lx=1 --mount type=tmpfs,target=/t")
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		if checkDockerArgs(args) != nil {
			return
		}
		for _, more := range []string{"--gpus=all", "-v/:/host", "-ilfleet.x", "image"} {
			if checkDockerArgs(append(slices.Clone(args), more)) == nil || checkDockerArgs(append([]string{more}, args...)) == nil {
				t.Fatalf("%s passes beside them", more)
			}
		}
	})
}

func TestEachGenerationsWordsForNoDaemon(t *testing.T) {
	for output, want := range map[string]container.Access{
		"Cannot connect to the Docker daemon at unix:///run/docker.sock.":                    container.Down,
		"failed to connect to the docker API at unix:///run/docker.sock; check":              container.Down,
		"Got permission denied while trying to connect to the Docker daemon socket":          container.Denied,
		"permission denied while trying to connect to the docker API at unix:///docker.sock": container.Denied,
	} {
		if got := Explain(&remote.ExitError{Code: 1, Stderr: output}); got.Error() != (container.Inventory{Access: want}).Err().Error() {
			t.Errorf("%s: got %v", output, got)
		}
	}
}
