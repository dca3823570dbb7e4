//go:build linux

package queue

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/helper/queue/task"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/spool"
)

const retryPause = 2 * time.Second

// A runnerOrder is the stdin of CommandRunner.
type runnerOrder struct {
	Run store.Run `json:"run"`
	// Placed is nil for a run whose runner has died. With it, the claim's file is inherited.
	Placed *placed `json:"placed,omitempty"`
}

type placed struct {
	Assignment job.Assignment `json:"assignment"`
	Claim      hostdir.Claim  `json:"claim"`
}

// A runner has one task supervised, gathers its results, and records how it ended.
type runner struct {
	spool *store.Spool
	hold  *store.Hold
	code  store.Code

	// These are set by load.
	settings spool.Settings
	spec     job.Spec
	attempt  *task.Attempt
	runtime  runtime.Runtime

	isSharing bool // others may have come on the task's cards
}

// RunTask is CommandRunner.
func RunTask(dirs hostdir.Dirs, args []string) error {
	var order runnerOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return err
	}
	var held *claim.Claim
	if order.Placed != nil {
		held = claim.Inherit(dirs, order.Placed.Claim)
		defer held.Release()
	}
	s, err := openSpool(dirs, args)
	if err != nil {
		return err
	}
	hold, err := s.Hold(order.Run)
	if errors.Is(err, store.ErrHasRunner) {
		return nil
	}
	if err != nil {
		return err
	}
	detach.CloseOutput()

	r := &runner{spool: s, hold: hold, code: s.Code(order.Run.Entry.CodeID)}
	syscall.Umask(r.code.Umask)
	// This keeps clean from the frozen files. If they are gone, the task tells.
	if used, err := flock.Open(r.code.UsedFile(), os.O_RDWR, flock.Shared, 5*time.Second); err == nil {
		defer used.Close()
	}
	if order.Placed != nil {
		r.run(context.Background(), order.Placed.Assignment, held)
	} else {
		r.takeOver(context.Background())
	}
	return ensureWorker(s)
}

// load reads the task. held is nil if its claim is not at hand.
func (r *runner) load(cards job.Assignment, held *claim.Claim) error {
	spec, err := r.hold.Spec()
	if err != nil {
		return err
	}
	spec.Assigned, spec.Created = cards, time.Now()
	spec.Assigned.Name = spec.Name
	r.settings, _ = r.spool.Settings() // with none it is a normal task
	spec = withSettings(spec, r.spool, r.settings)
	if held != nil {
		spec.Needs.ShareMiB = held.Text().ShareMiB // the batch's may have changed since
	}
	r.isSharing = spec.Needs.ShareMiB > 0
	spec.Env = slices.Concat(r.settings.SharingEnv(), spec.Env)
	r.attempt = task.NewAttempt(spec, r.code, r.spool.WorkDir(spec.ID), r.spool.SparesDir(), spool.ResultsDir(r.spool.Dir))
	r.spec = r.attempt.Spec()
	r.runtime, err = supervisor.RuntimeOf(r.spool.Dirs, r.spec)
	return err
}

// withSettings adds to a task what its batch says now, which may have changed since the task was queued.
func withSettings(spec job.Spec, s *store.Spool, settings spool.Settings) job.Spec {
	spec.Batch, spec.Priority, spec.Grace = s.ID, settings.Priority, settings.Grace
	spec.Retries = settings.Retries
	spec.IsMeasured = settings.AutoShare != nil
	spec.Needs.ShareMiB = settings.ShareMiB(s.History(settings).PeakMiB)
	if spec.IsMeasured && spec.Task.RunsAlone {
		spec.Needs.ShareMiB = 0
	}
	return spec
}

func (r *runner) run(ctx context.Context, cards job.Assignment, held *claim.Claim) {
	err := r.load(cards, held)
	if err == nil {
		err = r.hold.Begin(cards)
	}
	if err != nil {
		held.Release()
		r.putBack(err)
		return
	}

	var running *supervisor.Job
	err = r.attempt.Prepare(r.hold.Entry.Retries > 0)
	if err == nil {
		running, err = supervisor.Start(ctx, r.spool.Dirs, r.spec, r.runtime, held)
	}
	if err == nil {
		if r.spec.IsMeasured {
			r.measure(running, held)
		}
		r.finish(ctx, r.await(ctx, running))
		return
	}
	held.Release()
	if errors.Is(err, runtime.ErrUnsure) {
		// Docker went away under the start. When it is back, it either has the container or has never run it.
		exit := r.await(ctx, r.adopt(ctx, time.Now()))
		if !exit.Lost || !errors.Is(err, runtime.ErrUnavailable) {
			r.finish(ctx, exit)
			return
		}
	} else if !runtime.IsHostFault(err) && r.spool.FullDisk() == "" {
		r.noteVerdict(job.Exit{Code: job.NotRunCode})
		r.hold.BeginGathering()
		r.attempt.Note("%v", err)
		r.attempt.Gather()
		r.conclude(ending{exit: job.Exit{Code: job.NotRunCode, Time: time.Now()}, hasCheckpoint: r.attempt.CloseCheckpoint()})
		return
	}
	r.attempt.Discard()
	r.putBack(err)
}

// takeOver goes on from wherever a runner has died.
func (r *runner) takeOver(ctx context.Context) {
	var record *spool.Record
	isRead := r.retry(func() (err error) {
		record, err = r.spool.Record(r.hold.Entry)
		return err
	})
	if !isRead {
		return
	}
	if record.Is(spool.Queued) {
		r.putBack(nil)
		return
	}
	if !record.Is(spool.Running) || r.load(job.Assignment{GPUs: record.GPUs, GPUUUIDs: record.GPUUUIDs}, nil) != nil {
		r.conclude(ending{exit: job.Exit{Lost: true, Time: time.Now()}}) // an end that is on record stays as it is
		return
	}
	r.finish(ctx, r.await(ctx, r.adopt(ctx, record.Started)))
}

// adopt supervises a job that may run, and claims its cards again unless its own processes still hold them.
func (r *runner) adopt(ctx context.Context, started time.Time) *supervisor.Job {
	var held supervisor.Claim = noClaim{}
	if !claim.IsLive(r.spool.Dirs, r.spec.ID) && claim.MakeSharedDirs(r.spool.Dirs) == nil {
		if published, err := claim.Publish(r.spool.Dirs, claim.TextOf(r.spec)); err == nil {
			held = published
		}
	}
	return supervisor.Adopt(ctx, r.spool.Dirs, r.spec, r.runtime, held, started)
}

type noClaim struct{}

func (noClaim) TieTo(proc.Session) error   { return nil }
func (noClaim) NoteContainer(string) error { return nil }
func (noClaim) NoteYield(time.Time) error  { return nil }
func (noClaim) Release()                   {}

// await returns how the job ended, however long its runtime takes to tell.
func (r *runner) await(ctx context.Context, running *supervisor.Job) job.Exit {
	exit, err := running.Wait()
	for err != nil && !r.spool.IsGone() {
		time.Sleep(retryPause)
		exit, err = r.runtime.Wait(ctx)
	}
	if exit.Time.IsZero() {
		exit.Time = time.Now()
	}
	// One that broke off, or never got going, has not shown what a task needs.
	if r.spec.IsMeasured && (exit.State() == job.Done || exit.Outgrown) {
		r.notePeak(running.PeakMiB())
	}
	return exit
}

// finish gathers the results of a job that has ended, and records its end.
func (r *runner) finish(ctx context.Context, exit job.Exit) {
	// Now, before tidying makes a little room.
	diskFull := exit.State() == job.Failed && r.spool.FullDisk() != ""
	r.noteVerdict(exit)
	r.hold.BeginGathering()
	r.spool.Wake()
	if r.spool.IsGone() {
		return
	}

	var output supervisor.Tail
	writeLog := func(to io.Writer) error { return r.runtime.Logs(ctx, io.MultiWriter(to, &output)) }
	r.attempt.SaveLog(writeLog, filepath.Join(r.spool.Dirs.Job(r.spec.ID), "log"))
	if r.spec.Kind() == job.KindContainer {
		r.attempt.TakeBackFiles(ctx, r.spool.Dirs)
		if exit.TimedOut {
			r.attempt.Note("the task has run past its time-out of %s seconds", sh.Grace(r.spec.TimeLimit()).Value)
		}
	}
	r.attempt.SaveRecord(r.spool.Dirs)
	if exit.Lost && !exit.Stopped {
		r.attempt.Note("the task was lost: its host restarted, or it was killed from outside")
	}
	if reason := exit.Reason(); reason != "" {
		r.attempt.Note("the task was %s", reason)
	}
	end := ending{exit: exit, diskFull: diskFull, hasCheckpoint: r.attempt.CloseCheckpoint()}
	end.isCrowded = r.spec.IsMeasured && r.isSharing && ranOutOfMemory(exit, output)
	if end.isCrowded {
		r.attempt.Note("the task has run out of memory on a GPU that it shared, and runs again alone")
	}
	if (exit.RunsAgain() || end.isCrowded) && end.hasCheckpoint && !r.spool.IsCancelled() {
		r.attempt.Suspend()
		r.conclude(end)
		return
	}
	isWhole := r.attempt.Gather()
	if !isWhole && exit.State() == job.Done {
		end.exit.Code = job.NotRunCode
	}
	r.conclude(end)
}

// noteVerdict lets the worker know, before it asks a peer for more tasks, whether this host gets them done.
func (r *runner) noteVerdict(exit job.Exit) {
	state := spool.StateOf(exit)
	if len(r.settings.Peers) == 0 || state != spool.Done && state != spool.Failed || r.spool.History(r.settings).HasSucceeded {
		return
	}
	_ = r.spool.AddToHistory(r.settings, func(h *store.History) { // on a full disk it asks for none anyway
		if state == spool.Done {
			h.HasSucceeded = true
		} else {
			h.Failures++
		}
	})
}

// conclude adds to end what the spool says, and records it.
func (r *runner) conclude(end ending) {
	r.retry(func() error {
		return r.spool.Locked(func() error {
			settings, _ := r.spool.Settings() // with none there is no retry
			end.entry, end.retries, end.cancelled = r.hold.Entry, settings.Retries, r.spool.IsCancelled()
			end.here = spool.Location{Spool: r.spool.ID, Host: settings.Host}
			end.diskFull = end.diskFull || end.exit.State() == job.Failed && r.spool.FullDisk() != ""
			return r.hold.Conclude(end.lines())
		})
	})
}

// putBack lets a task that has not run wait again. fault is what kept it from starting, or nil.
func (r *runner) putBack(fault error) {
	if fault != nil {
		r.spool.NoteFault(fault, hostFault(fault))
	}
	r.retry(func() error { return r.spool.Locked(r.hold.PutBack) })
}

// retry repeats a step until it works, as when a disk has room again. It reports false if the spool is gone first.
func (r *runner) retry(step func() error) bool {
	for step() != nil {
		if r.spool.IsGone() {
			return false
		}
		time.Sleep(retryPause)
	}
	return true
}
