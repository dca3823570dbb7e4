//go:build linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// A fakeJob is a Runtime and its Claim. It ends when it is sent an exit.
type fakeJob struct {
	runtime.Runtime
	startErr    error
	failedStops int
	lateExit    *job.Exit // Wait tells it only after HasEnded has
	exits       chan job.Exit
	isReleased  atomic.Bool
}

func newFakeJob() *fakeJob { return &fakeJob{exits: make(chan job.Exit, 3)} }

func (f *fakeJob) Start(context.Context, runtime.Claim) (job.Start, error) {
	return job.Start{Handle: "h"}, f.startErr
}

func (f *fakeJob) Wait(context.Context) (job.Exit, error) { return <-f.exits, nil }

func (f *fakeJob) HasEnded(context.Context) bool {
	if f.lateExit != nil {
		f.exits <- *f.lateExit
	}
	return f.lateExit != nil
}

func (f *fakeJob) Stop(_ context.Context, why runtime.Reason, _ time.Duration) error {
	if f.failedStops > 0 {
		f.failedStops--
		return runtime.ErrUnavailable
	}
	f.exits <- job.Exit{TimedOut: why == runtime.TimedOut}
	return nil
}

func (f *fakeJob) Logs(_ context.Context, to io.Writer) error {
	for n := range 30_000 {
		fmt.Fprintln(to, n)
	}
	_, err := io.WriteString(to, strings.Repeat("x", 1000))
	return err
}

func (*fakeJob) TieTo(proc.Session) error   { return nil }
func (*fakeJob) NoteContainer(string) error { return nil }
func (*fakeJob) NoteYield(time.Time) error  { return nil }
func (f *fakeJob) Release()                 { f.isReleased.Store(true) }

func (f *fakeJob) start(t *testing.T, spec job.Spec) *Job {
	t.Helper()
	j, err := Start(t.Context(), hostdir.Dirs{Host: t.TempDir()}, spec, f, f)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestTheClaimLastsAsLongAsTheJob(t *testing.T) {
	f := newFakeJob()
	j := f.start(t, job.Spec{Watch: time.Millisecond})
	if f.isReleased.Load() || j.Start.Handle != "h" || j.Start.Exit != nil {
		t.Fatalf("while it runs: released %v, %+v", f.isReleased.Load(), j.Start)
	}
	f.exits <- job.Exit{Code: 3}
	if exit, err := j.Wait(); exit.Code != 3 || err != nil || !f.isReleased.Load() {
		t.Errorf("at its end: %+v, %v, released %v", exit, err, f.isReleased.Load())
	}
}

func TestAJobThatDiesAtOnceIsReportedWithItsLastLines(t *testing.T) {
	f := newFakeJob()
	f.exits <- job.Exit{Code: 2}
	start := f.start(t, job.Spec{Watch: time.Minute}).Start
	lines := strings.Split(start.LastLines, "\n")
	if start.Exit.Code != 2 || len(lines) != lastLines || lines[0] != "29989" || len(lines[lastLines-1]) != maxLineSize {
		t.Errorf("got %+v", start)
	}
}

func TestAJobThatDiesAtOnceIsReportedThoughItsRuntimeIsSlowToTell(t *testing.T) {
	f := newFakeJob()
	f.lateExit = &job.Exit{Code: 2}
	if start := f.start(t, job.Spec{Watch: time.Millisecond}).Start; start.Exit == nil || start.Exit.Code != 2 {
		t.Errorf("got %+v", start)
	}
}

func TestATimeOutOutlastsARuntimeThatIsAway(t *testing.T) {
	t.Parallel()
	f := newFakeJob()
	f.failedStops = 1
	if exit, _ := f.start(t, job.Spec{Timeout: time.Millisecond}).Wait(); !exit.TimedOut {
		t.Errorf("got %+v", exit)
	}
}

// newStage returns a stage, and a function that tells whether the job with the id "a" still uses its files.
func newStage(t *testing.T) (*job.Stage, func() bool) {
	s := &job.Stage{Dir: t.TempDir(), ProjectDir: t.TempDir(), DeployDir: t.TempDir()}
	if err := os.WriteFile(path.Join(s.Dir, "lock"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return s, func() bool {
		_, err := os.Stat(path.Join(s.DeployDir, "users", "a"))
		return err == nil
	}
}

func TestAFailedStartFreesTheCardsAndKeepsTheFilesOnlyIfItMayRun(t *testing.T) {
	for failure, keepsFiles := range map[error]bool{errors.New("no image"): false, runtime.ErrUnsure: true} {
		f := newFakeJob()
		f.startErr = failure
		s, isUsed := newStage(t)
		_, err := Start(t.Context(), hostdir.Dirs{Host: t.TempDir()}, job.Spec{ID: "a", Stage: s}, f, f)
		if !errors.Is(err, failure) || !f.isReleased.Load() || isUsed() != keepsFiles {
			t.Errorf("after %q: %v, released %v, files kept %v", failure, err, f.isReleased.Load(), isUsed())
		}
	}
	f := newFakeJob()
	if _, err := Start(t.Context(), hostdir.Dirs{Host: t.TempDir()}, job.Spec{Stage: &job.Stage{Dir: t.TempDir()}}, f, f); !errors.Is(err, stage.ErrEnded) {
		t.Errorf("without its upload: %v", err)
	}
}

func TestAContainerThatIsRestartedKeepsItsFiles(t *testing.T) {
	t.Parallel()
	f := newFakeJob()
	f.exits = make(chan job.Exit)
	s, isUsed := newStage(t)
	j := f.start(t, job.Spec{ID: "a", Stage: s, Runtime: job.RuntimeDocker})
	var tidying sync.WaitGroup
	tidying.Go(func() { j.Tidy(t.Context()) })
	first, second := job.Exit{Time: time.Unix(1, 0)}, job.Exit{Time: time.Unix(2, 0)}
	f.exits <- first
	f.exits <- second
	if !isUsed() {
		t.Error("its files went at its first end")
	}
	f.exits <- second
	tidying.Wait()
	if isUsed() {
		t.Error("its files stay after its last end")
	}
}

func TestPeersAreHaltedByScriptAndTriedAgain(t *testing.T) {
	dir := t.TempDir()
	ssh := "#!/bin/sh\ncd " + dir + "; echo \"$* agent=$SSH_AUTH_SOCK $(cat)\" >>calls; ! mkdir tried 2>/dev/null\n"
	if err := os.WriteFile(path.Join(dir, "ssh"), []byte(ssh), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("SSH_AUTH_SOCK", "forwarded")
	haltPeers(t.Context(), job.Peers{Hosts: []job.Peer{{Login: "ann", Host: "gpu2"}}, Halt: "stop it"}, []time.Duration{0, 0, 0})
	calls, _ := os.ReadFile(path.Join(dir, "calls"))
	if want := "-l ann -- gpu2 " + job.PeerCommand + " agent= stop it\n"; strings.Count(string(calls), want) != 2 {
		t.Errorf("the calls were:\n%s", calls)
	}
}

func TestAnUnknownRuntimeIsRefused(t *testing.T) {
	if _, err := RuntimeOf(hostdir.Dirs{}, job.Spec{Runtime: "later"}); err == nil {
		t.Error("no error")
	}
}
