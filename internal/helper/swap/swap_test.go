//go:build linux

package swap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	oldID  = "oldoldoldoldold"
	newID  = "newnewnewnewnew"
	copyID = "copycopycopycopy"
)

// A fakeHost is Docker and the claim. Each call of Docker takes a second.
type fakeHost struct {
	swap       *swap
	containers []*docker.Details
	claim      hostdir.Claim
	isReleased bool

	// before has what happens just ahead of a call, such as "start new". An error fails the call.
	before   map[string]func() error
	awayTill time.Time
}

func (h *fakeHost) Text() hostdir.Claim { return h.claim }
func (h *fakeHost) Release()            { h.isReleased = true }

func (h *fakeHost) Rewrite(text hostdir.Claim) error {
	h.claim = text
	return nil
}

func (h *fakeHost) find(name string) *docker.Details {
	for _, c := range h.containers {
		if c.ID == name || c.Name == name {
			return c
		}
	}
	return nil
}

func (h *fakeHost) call(verb, name string, do func(c *docker.Details) error) error {
	time.Sleep(time.Second)
	if c := h.find(name); c != nil && h.before[verb+" "+c.ID[:3]] != nil {
		if err := h.before[verb+" "+c.ID[:3]](); err != nil {
			return err
		}
	}
	if time.Now().Before(h.awayTill) {
		return errors.New("no answer")
	}
	if h.find(name) == nil {
		return docker.ErrNoContainer
	}
	return do(h.find(name))
}

func (h *fakeHost) add(c docker.Details, id, name string) error {
	if h.find(name) != nil {
		return errors.New("the name is taken")
	}
	c.ID, c.Name = id, name
	c.State.Running = false
	h.containers = append(h.containers, &c)
	return nil
}

func (h *fakeHost) drop(c *docker.Details) error {
	h.containers = slices.DeleteFunc(h.containers, func(other *docker.Details) bool { return other == c })
	return nil
}

func (h *fakeHost) end(c *docker.Details) error {
	c.State.Running = false
	if c.HostConfig.AutoRemove {
		return h.drop(c)
	}
	return nil
}

func (h *fakeHost) inspect(_ context.Context, name string) (details docker.Details, err error) {
	err = h.call("inspect", name, func(c *docker.Details) error {
		details = *c
		return nil
	})
	return details, err
}

func (h *fakeHost) hook(name string) error {
	if h.before[name] == nil {
		return nil
	}
	return h.before[name]()
}

func (h *fakeHost) checkSources(context.Context) error { return h.hook("sources") }

func (h *fakeHost) create(ctx context.Context, name string) (docker.Details, error) {
	if err := h.add(docker.Details{Image: "image"}, newID, name); err != nil {
		return docker.Details{}, err
	}
	if err := h.hook("created"); err != nil {
		return docker.Details{}, err
	}
	return h.inspect(ctx, name)
}

func (h *fakeHost) createCopy(_ context.Context, original docker.Details, name string) error {
	if err := h.hook("copy"); err != nil {
		return err
	}
	return h.add(original, copyID, name)
}

func (h *fakeHost) rename(_ context.Context, id, name string) error {
	return h.call("rename", id, func(c *docker.Details) error {
		if h.find(name) != nil {
			return errors.New("the name is taken")
		}
		c.Name = name
		return nil
	})
}

func (h *fakeHost) start(_ context.Context, id string) error {
	return h.call("start", id, func(c *docker.Details) error {
		if slices.ContainsFunc(h.containers, func(other *docker.Details) bool { return other.State.Running }) {
			panic("two containers would run on the cards")
		}
		if h.isReleased || len(h.claim.GPUUUIDs) != 3 {
			panic("a container starts while not all cards are claimed")
		}
		c.State.Running = true
		return nil
	})
}

func (h *fakeHost) checkNodes(_ context.Context, id string, _ job.Access) error {
	if c := h.find(id); c != nil && c.State.Running {
		return h.hook("nodes " + c.ID[:3])
	}
	return nil
}

func (h *fakeHost) stop(_ context.Context, id string, _ time.Duration) error {
	return h.call("stop", id, h.end)
}
func (h *fakeHost) kill(_ context.Context, id string) error   { return h.call("kill", id, h.end) }
func (h *fakeHost) remove(_ context.Context, id string) error { return h.call("remove", id, h.drop) }
func (h *fakeHost) lastLines(context.Context, string) string  { return "its log" }

func (h *fakeHost) dropRestartPolicy(_ context.Context, id string) error {
	return h.call("update", id, func(*docker.Details) error { return nil })
}

func (h *fakeHost) exec(_ context.Context, id, text string) (string, error) {
	return "the check's output", h.call("exec", id, func(c *docker.Details) error {
		if text != "true" || !c.State.Running {
			return errors.New("exit status 1")
		}
		return nil
	})
}

// String tells the containers, with a star on those that run and a cross on those marked as stopped, and the claim.
func (h *fakeHost) String() string {
	var words []string
	for _, c := range h.containers {
		word := c.ID[:3] + "=" + c.Name
		if c.State.Running {
			word += "*"
		}
		if exists(h.swap.stopMark(c.ID)) {
			word += "+"
		}
		words = append(words, word)
	}
	if !h.isReleased {
		words = append(words, fmt.Sprint(h.claim.Job, h.claim.GPUUUIDs))
	}
	return strings.Join(words, " ")
}

// newFakeHost runs the container tf of job j1 on cards a and b. Job j2 is to replace it on b and c.
func newFakeHost(t *testing.T) *fakeHost {
	old := &docker.Details{ID: oldID, Name: "tf"}
	old.State.Running = true
	h := &fakeHost{
		containers: []*docker.Details{old}, before: map[string]func() error{},
		claim: hostdir.Claim{Job: "j2", GPUUUIDs: []string{"b", "c", "a"}},
	}
	h.swap = &swap{
		dirs:    hostdir.Dirs{Shared: t.TempDir()},
		spec:    job.Spec{ID: "j2", Assigned: job.Assignment{Name: "tf", GPUUUIDs: []string{"b", "c"}, Inherited: []string{"a", "b"}}},
		replace: job.Replace{OldContainer: oldID, OldJob: "j1", ImageID: "image", Ready: "true", ReadyTimeout: time.Minute},
		engine:  h, claim: h, step: func(string) {}, adopt: func(docker.Details) {},
	}
	return h
}

func refuse() error { return errors.New("refused") }

func (h *fakeHost) mark(folder string) error { return os.MkdirAll(folder, 0o777) }
func (h *fakeHost) neverReady()              { h.swap.replace.Ready = "false" }

func (h *fakeHost) failHealthCheck() error {
	h.find(newID).Config.Healthcheck.Test = []string{"CMD", "false"}
	return nil
}

func (h *fakeHost) awayFor(d time.Duration) func() error {
	return func() error {
		if h.awayTill.IsZero() {
			h.awayTill = time.Now().Add(d)
		}
		return nil
	}
}

func TestEverySwapEndsWithOneContainerAndItsClaim(t *testing.T) {
	const (
		swapped   = "old=tf.oldold+ new=tf* j2[b c]"
		untouched = "old=tf*"
		wentBack  = "old=tf* new=tf.j2 j1[a b]"
	)
	for _, c := range []struct {
		name     string
		arrange  func(h *fakeHost)
		survivor job.Survivor
		fault    job.SwapFault
		host     string
	}{
		{"all goes well", func(*fakeHost) {}, job.SurvivorNew, "", swapped},
		{"there is no old one", func(h *fakeHost) { h.containers = nil }, job.SurvivorNew, "", "new=tf* j2[b c]"},
		{"the old one is discarded", func(h *fakeHost) { h.swap.replace.DiscardOld = true }, job.SurvivorNew, "", "new=tf* j2[b c]"},
		{"the old one is being removed", func(h *fakeHost) {
			h.containers[0].State.Running = false
			h.before["rename old"] = func() error { return errors.Join(h.drop(h.find(oldID)), refuse()) }
		}, job.SurvivorNew, "", "new=tf* j2[b c]"},
		{"the name has gone to another", func(h *fakeHost) {
			h.swap.replace.OldContainer = ""
		}, job.SurvivorUnknown, job.SwapUnderWay, untouched},
		{"a source is missing", func(h *fakeHost) { h.before["sources"] = refuse }, job.SurvivorUntouched, job.SwapCannotCreate, untouched},
		{"it got other cards", func(h *fakeHost) { h.before["created"] = refuse }, job.SurvivorUntouched, job.SwapCannotCreate, untouched},
		{"the tag has moved", func(h *fakeHost) { h.swap.replace.ImageID = "other" }, job.SurvivorUntouched, job.SwapImageChanged, untouched},
		{"cancelled early", func(h *fakeHost) {
			h.before["created"] = func() error { return h.mark(h.swap.cancelMark()) }
		}, job.SurvivorUntouched, job.SwapCancelled, untouched},
		{"the old one keeps its name", func(h *fakeHost) {
			h.before["rename old"] = refuse
		}, job.SurvivorUntouched, job.SwapCannotStop, untouched},
		{"the old one will not stop", func(h *fakeHost) { h.before["stop old"] = refuse }, job.SurvivorUntouched, job.SwapCannotStop, untouched},
		{"the new one will not start", func(h *fakeHost) {
			h.before["start new"] = refuse
		}, job.SurvivorRestarted, job.SwapCannotStart, "old=tf* j1[a b]"},
		{"it has other nodes", func(h *fakeHost) { h.before["nodes new"] = refuse }, job.SurvivorRestarted, job.SwapCannotStart, wentBack},
		{"and so has the old one then", func(h *fakeHost) {
			h.before["nodes new"] = refuse
			h.before["nodes old"] = refuse
		}, job.SurvivorNone, job.SwapCannotStart, "old=tf new=tf.j2"},
		{"it is never ready", (*fakeHost).neverReady, job.SurvivorRestarted, job.SwapNotReady, wentBack},
		{"it ends", func(h *fakeHost) {
			h.before["exec new"] = func() error { return h.end(h.find(newID)) }
		}, job.SurvivorRestarted, job.SwapNewEnded, wentBack},
		{"with nothing to ask, it ends within its second", func(h *fakeHost) {
			h.swap.replace.Ready = ""
			h.before["inspect new"] = func() error { return h.end(h.find(newID)) }
		}, job.SurvivorRestarted, job.SwapNewEnded, wentBack},
		{"it is never healthy", func(h *fakeHost) {
			h.swap.replace.Ready = ""
			h.before["inspect new"] = h.failHealthCheck
		}, job.SurvivorRestarted, job.SwapNotReady, wentBack},
		{"cancelled while it waits", func(h *fakeHost) {
			h.neverReady()
			h.before["exec new"] = func() error { return h.mark(h.swap.cancelMark()) }
		}, job.SurvivorRestarted, job.SwapCancelled, wentBack},
		{"somebody stops it", func(h *fakeHost) {
			h.before["exec new"] = func() error { return errors.Join(h.mark(h.swap.stopMark(newID)), h.end(h.find(newID))) }
		}, job.SurvivorNone, job.SwapNewStopped, "old=tf+ new=tf.j2+"},
		{"the old one had ended", func(h *fakeHost) {
			h.neverReady()
			h.containers[0].State.Running = false
		}, job.SurvivorNone, job.SwapNotReady, "old=tf new=tf.j2"},
		{"the old one will not start again", func(h *fakeHost) {
			h.neverReady()
			h.before["start old"] = refuse
		}, job.SurvivorNone, job.SwapNotReady, "old=tf new=tf.j2"},
		{"the new one cannot be killed", func(h *fakeHost) {
			h.neverReady()
			h.before["kill new"] = refuse
		}, job.SurvivorNew, job.SwapNotReady, "old=tf.oldold+ new=tf.j2* j2[b c a]"},
		{"a clean removes the old one", func(h *fakeHost) {
			h.neverReady()
			h.before["start new"] = func() error { return h.drop(h.find(oldID)) }
		}, job.SurvivorCopy, job.SwapNotReady, "new=tf.j2 cop=tf* j1[a b]"},
		{"an adopted one removes itself", func(h *fakeHost) {
			h.neverReady()
			h.containers[0].HostConfig.AutoRemove = true
			h.swap.replace.OldJob = oldID[:12]
		}, job.SurvivorCopy, job.SwapNotReady, "new=tf.j2 cop=tf* copycopycopy[a b]"},
		{"it removes itself, and cannot be copied", func(h *fakeHost) {
			h.containers[0].HostConfig.AutoRemove = true
			h.before["copy"] = refuse
		}, job.SurvivorUntouched, job.SwapCannotCopy, untouched},
		{"Docker restarts", func(h *fakeHost) { h.before["exec new"] = h.awayFor(30 * time.Second) }, job.SurvivorNew, "", swapped},
		{"Docker stays away", func(h *fakeHost) {
			h.before["exec new"] = h.awayFor(time.Hour)
		}, job.SurvivorUnknown, job.SwapDockerAway, "old=tf.oldold+ new=tf* j2[b c a]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newFakeHost(t)
				c.arrange(h)
				keepsClaim := h.swap.run(t.Context())
				if got := h.swap.result; got.Survivor != c.survivor || got.Fault != c.fault {
					t.Errorf("it ended with %q and %q, want %q and %q", got.Survivor, got.Fault, c.survivor, c.fault)
				}
				if h.String() != c.host || keepsClaim == h.isReleased || exists(h.swap.cancelMark()) {
					t.Errorf("the host has %q, want %q; the claim is kept: %v", h, c.host, keepsClaim)
				}
			})
		})
	}
}

func TestPhasesAreTimedAndTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newFakeHost(t)
		var steps []string
		h.swap.step = func(step string) { steps = append(steps, step) }
		h.swap.run(t.Context())
		r := h.swap.result
		if got := fmt.Sprint(steps, *r.Stop, *r.Start, *r.Ready); got != "[stop start ready] 2 3 1" {
			t.Errorf("got %s", got)
		}
	})
}

func TestAFailureTellsWhatWasPrinted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newFakeHost(t)
		h.neverReady()
		h.before["start old"] = refuse
		h.swap.run(t.Context())
		if r := h.swap.result; r.Output != "its log\nthe check's output\nthe old one: refused" || r.Ready != nil {
			t.Errorf("got %+v", r)
		}
	})
}

func TestASecondSwapOfTheNameTouchesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newFakeHost(t)
		folder := path.Join(h.swap.dirs.Shared, "rollouts", "tf")
		if err := h.mark(folder); err != nil {
			t.Fatal(err)
		}
		lock, err := flock.Open(folder, os.O_RDONLY, flock.Exclusive, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
		h.swap.run(t.Context())
		if h.swap.result.Fault != job.SwapUnderWay || h.String() != "old=tf*" {
			t.Errorf("got %+v on %s", h.swap.result, h)
		}
	})
}
