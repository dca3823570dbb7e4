//go:build linux

// Package runtimetest is the one suite that every runtime passes.
package runtimetest

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// A Subject is a runtime under test.
type Subject struct {
	Dirs hostdir.Dirs
	Card string // the UUID of a card of the host
	// Complete makes spec run in the runtime. Its Command is a call of sh, and its Dir is /tmp.
	Complete func(spec job.Spec) job.Spec
}

// A claim remembers its release.
type claim struct{ isReleased atomic.Bool }

func (*claim) TieTo(proc.Session) error   { return nil }
func (*claim) NoteContainer(string) error { return nil }
func (*claim) NoteYield(time.Time) error  { return nil }
func (c *claim) Release()                 { c.isReleased.Store(true) }

func (s Subject) spec(script string) job.Spec {
	id := job.NewID()
	uuids := []string{s.Card}
	access := gpuprobe.Snapshot{GPUs: []gpuprobe.GPU{{UUID: s.Card}}}.AccessTo(uuids)
	return job.Spec{
		Version: job.SpecVersion, ID: id, Person: job.NewPerson(s.Dirs.Login, ""), Project: "suite",
		Command: job.Words{"sh", "-c", script}, Dir: "/tmp", Env: job.Words{"VALUE=it's \"$HOME\"\nand more"},
		Needs:    job.Needs{GPUs: 1},
		Assigned: job.Assignment{Name: "suite_" + id, GPUs: []int{0}, GPUUUIDs: uuids, Access: access},
	}
}

func (s Subject) runtime(t *testing.T, spec job.Spec) runtime.Runtime {
	t.Helper()
	rt, err := supervisor.RuntimeOf(s.Dirs, s.Complete(spec))
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

// start returns once the job has printed "up".
func (s Subject) start(t *testing.T, spec job.Spec) *supervisor.Job {
	t.Helper()
	running, err := supervisor.Start(t.Context(), s.Dirs, s.Complete(spec), s.runtime(t, spec), new(claim))
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the job comes up", func() bool { return strings.Contains(strings.ReplaceAll(logs(t, running.Runtime), "\r", ""), "up\n") })
	return running
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func logs(t *testing.T, rt runtime.Runtime) string {
	t.Helper()
	var output strings.Builder
	if err := rt.Logs(t.Context(), &output); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func expectEnd(t *testing.T, running *supervisor.Job, state job.State, code int) job.Exit {
	t.Helper()
	exit, err := running.Wait()
	if err != nil || exit.State() != state || exit.Code != code {
		t.Fatalf("it ended with %+v (%v), want %s and %d", exit, err, state, code)
	}
	return exit
}

const untilTerm = "trap 'echo saving; exit 9' TERM; echo up; while :; do sleep 0.1; done"

// Run runs the suite.
func Run(t *testing.T, s Subject) {
	for name, test := range map[string]func(*testing.T){
		"a job gets its cards, folder and variables":  s.surroundings,
		"a stop asks first":                           s.stop,
		"and then kills":                              s.kill,
		"a yield after the end does not count":        s.lateYield,
		"a time-out":                                  s.timeout,
		"another process finds the job":               s.recovery,
		"a job that cannot start leaves nothing":      s.failedStart,
		"an idle job is warned and stopped":           s.warning,
		"a shell is unattended only when it is alone": s.unattendedShell,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// CDI sets the toolkit's variable to void once it has given the cards.
const tellSurroundings = `cards=${NVIDIA_VISIBLE_DEVICES#void}; echo "$(pwd) ${CUDA_VISIBLE_DEVICES:-${cards:-$FLEET_GPU_UUIDS}} $VALUE"`

func (s Subject) wantSurroundings() string { return "/tmp " + s.Card + " it's \"$HOME\"\nand more\n" }

func (s Subject) surroundings(t *testing.T) {
	running := s.start(t, s.spec(tellSurroundings+"; sleep 0.1; echo up >&2; exit 3"))
	expectEnd(t, running, job.Failed, 3)
	if got := logs(t, running.Runtime); !strings.Contains(got, s.wantSurroundings()) {
		t.Errorf("it printed %q", got)
	}
}

func (s Subject) stop(t *testing.T) {
	running := s.start(t, s.spec(untilTerm))
	inside, err := running.Runtime.Exec(t.Context(), runtime.Command{Text: tellSurroundings}).Output()
	if err != nil || string(inside) != s.wantSurroundings() {
		t.Errorf("a command inside printed %q: %v", inside, err)
	}
	if running.Runtime.HasEnded(t.Context()) {
		t.Error("it counts as ended while it runs")
	}
	if err := running.Runtime.Stop(t.Context(), runtime.Stopped, time.Minute); err != nil {
		t.Fatal(err)
	}
	if exit := expectEnd(t, running, job.Stopped, 9); exit.Reason() != "" || !strings.Contains(logs(t, running.Runtime), "saving") {
		t.Errorf("it had no time to save: %+v", exit)
	}
	if !running.Runtime.HasEnded(t.Context()) {
		t.Error("it does not count as ended")
	}
}

func (s Subject) kill(t *testing.T) {
	running := s.start(t, s.spec("trap '' TERM; echo up; while :; do sleep 0.1; done"))
	if err := running.Runtime.Stop(t.Context(), runtime.Stopped, time.Second); err != nil {
		t.Fatal(err)
	}
	if exit := expectEnd(t, running, job.Stopped, job.KilledCode); exit.Reason() == "" {
		t.Error("no reason is given")
	}
}

func (s Subject) lateYield(t *testing.T) {
	spec := s.spec("echo up")
	running := s.start(t, spec)
	expectEnd(t, running, job.Done, 0)
	if err := running.Runtime.Stop(t.Context(), runtime.Yielded, time.Second); err != nil {
		t.Fatal(err)
	}
	if exit, err := s.runtime(t, spec).Wait(t.Context()); err != nil || exit.Yielded {
		t.Errorf("it is on record as %+v: %v", exit, err)
	}
}

func (s Subject) timeout(t *testing.T) {
	spec := s.spec(untilTerm)
	spec.Timeout = 3 * time.Second
	expectEnd(t, s.start(t, spec), job.Failed, job.TimedOutCode)
}

func (s Subject) recovery(t *testing.T) {
	spec := s.spec("echo up; sleep 1; exit 5")
	first := s.start(t, spec)
	held := new(claim)
	expectEnd(t, supervisor.Adopt(t.Context(), s.Dirs, spec, s.runtime(t, spec), held, time.Now()), job.Failed, 5)
	expectEnd(t, first, job.Failed, 5)
	if !held.isReleased.Load() {
		t.Error("its claim is still held")
	}
}

func (s Subject) failedStart(t *testing.T) {
	spec := s.spec("true")
	spec.Dir = "/proc/none"
	held := new(claim)
	_, err := supervisor.Start(t.Context(), s.Dirs, s.Complete(spec), s.runtime(t, spec), held)
	if err == nil || runtime.IsHostFault(err) || !held.isReleased.Load() {
		t.Fatalf("the start gave %v, and the claim is released: %v", err, held.isReleased.Load())
	}
	if exit, err := s.runtime(t, spec).Wait(t.Context()); err != nil || !exit.Lost {
		t.Errorf("something is left of it: %+v, %v", exit, err)
	}
}
