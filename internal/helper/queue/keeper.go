//go:build linux

package queue

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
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

const (
	// notRunCode is the exit code of a task that could not be started, or whose results are not whole.
	notRunCode = 125
	retryPause = 2 * time.Second
)

// A keeperOrder is the stdin of CommandKeeper.
type keeperOrder struct {
	Run store.Run `json:"run"`
	// Placed is nil for a run whose keeper has died. With it, the claim's file is inherited.
	Placed *placed `json:"placed,omitempty"`
}

type placed struct {
	Assignment job.Assignment `json:"assignment"`
	Claim      hostdir.Claim  `json:"claim"`
}

// A keeper has one task supervised, gathers its results, and records how it ended.
type keeper struct {
	spool *store.Spool
	hold  *store.Hold
	code  store.Code

	// These are set by load.
	spec    job.Spec
	attempt *task.Attempt
	runtime runtime.Runtime
}

// Keep is CommandKeeper.
func Keep(dirs hostdir.Dirs, args []string) error {
	var order keeperOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return err
	}
	var held *claim.Claim
	if order.Placed != nil {
		held = claim.Adopt(dirs, order.Placed.Claim, detach.InheritedFile(0))
		defer held.Release()
	}
	s, err := openSpool(dirs, args)
	if err != nil {
		return err
	}
	hold, err := s.Hold(order.Run)
	if errors.Is(err, store.ErrKept) {
		return nil
	}
	if err != nil {
		return err
	}
	detach.CloseOutput()

	k := &keeper{spool: s, hold: hold, code: s.Code(order.Run.Entry.CodeID)}
	syscall.Umask(k.code.Umask)
	// This keeps clean from the frozen files. If they are gone, the task tells.
	if used, err := flock.Open(k.code.UsedFile(), os.O_RDWR, flock.Shared, 5*time.Second); err == nil {
		defer used.Close()
	}
	if order.Placed != nil {
		k.run(context.Background(), order.Placed.Assignment, held)
	} else {
		k.takeOver(context.Background())
	}
	return ensureWorker(s)
}

func (k *keeper) load(cards job.Assignment) error {
	spec, err := k.hold.Spec()
	if err != nil {
		return err
	}
	spec.Assigned, spec.Created = cards, time.Now()
	spec.Assigned.Name = spec.Name
	k.attempt = task.NewAttempt(spec, k.code, k.spool.WorkDir(spec.ID), spool.ResultsDir(k.spool.Dir))
	k.spec = k.attempt.Spec()
	k.runtime, err = supervisor.RuntimeOf(k.spool.Dirs, k.spec)
	return err
}

func (k *keeper) run(ctx context.Context, cards job.Assignment, held *claim.Claim) {
	err := k.load(cards)
	if err == nil {
		err = k.hold.Begin(cards)
	}
	if err != nil {
		held.Release()
		k.putBack(err)
		return
	}

	var running *supervisor.Job
	err = k.attempt.Prepare(k.hold.Entry.Retries > 0)
	if err == nil {
		running, err = supervisor.Start(ctx, k.spec, k.runtime, held)
	}
	if err == nil {
		k.finish(ctx, k.await(ctx, running))
		return
	}
	held.Release()
	if errors.Is(err, runtime.ErrUnsure) {
		// Docker went away under the start. When it is back, it either has the container or has never run it.
		exit := k.await(ctx, k.adopt(ctx, time.Now()))
		if !exit.Lost || !errors.Is(err, runtime.ErrUnavailable) {
			k.finish(ctx, exit)
			return
		}
	} else if !runtime.IsHostFault(err) && k.spool.FullDisk() == "" {
		k.hold.BeginGathering()
		k.attempt.Note("%v", err)
		k.attempt.Gather()
		k.conclude(job.Exit{Code: notRunCode, Time: time.Now()}, false)
		return
	}
	k.attempt.Discard()
	k.putBack(err)
}

// takeOver goes on from wherever a keeper has died.
func (k *keeper) takeOver(ctx context.Context) {
	var record *spool.Record
	isRead := k.insist(func() (err error) {
		record, err = k.spool.Record(k.hold.Entry)
		return err
	})
	if !isRead {
		return
	}
	if record.Is(spool.Queued) {
		k.putBack(nil)
		return
	}
	if !record.Is(spool.Running) || k.load(job.Assignment{GPUs: record.GPUs, GPUUUIDs: record.GPUUUIDs}) != nil {
		k.conclude(job.Exit{Lost: true, Time: time.Now()}, false) // an end that is on record stays as it is
		return
	}
	k.finish(ctx, k.await(ctx, k.adopt(ctx, record.Started)))
}

// adopt supervises a job that may run, and claims its cards again unless its own processes still hold them.
func (k *keeper) adopt(ctx context.Context, started time.Time) *supervisor.Job {
	var held supervisor.Claim = noClaim{}
	if !claim.IsLive(k.spool.Dirs, k.spec.ID) && claim.MakeSharedDirs(k.spool.Dirs) == nil {
		if published, err := claim.Publish(k.spool.Dirs, claim.TextOf(k.spec)); err == nil {
			held = published
		}
	}
	timeout := k.spec.Timeout
	if timeout > 0 {
		timeout = max(timeout-time.Since(started), time.Second)
	}
	return supervisor.Adopt(ctx, k.runtime, held, timeout)
}

type noClaim struct{}

func (noClaim) TieTo(proc.Session) error { return nil }
func (noClaim) Release()                 {}

// await returns how the job ended, however long its runtime takes to tell.
func (k *keeper) await(ctx context.Context, running *supervisor.Job) job.Exit {
	exit, err := running.Wait()
	for err != nil && !k.spool.IsGone() {
		time.Sleep(retryPause)
		exit, err = k.runtime.Wait(ctx)
	}
	if exit.Time.IsZero() {
		exit.Time = time.Now()
	}
	return exit
}

// finish gathers the results of a job that has ended, and records its end.
func (k *keeper) finish(ctx context.Context, exit job.Exit) {
	// Now, before tidying makes a little room.
	diskFull := exit.State() == job.Failed && k.spool.FullDisk() != ""
	k.hold.BeginGathering()
	k.spool.Wake()
	if k.spool.IsGone() {
		return
	}

	writeLog := func(to io.Writer) error { return k.runtime.Logs(ctx, to) }
	k.attempt.SaveLog(writeLog, filepath.Join(k.spool.Dirs.Job(k.spec.ID), "log"))
	if k.spec.Kind() == job.KindContainer {
		k.attempt.TakeBackFiles(ctx, k.spool.Dirs)
		if exit.TimedOut {
			k.attempt.Note("the task has run past its time-out of %s seconds", sh.Grace(k.spec.Timeout).Value)
		}
	}
	if exit.Lost && !exit.Stopped {
		k.attempt.Note("the task was lost: its host restarted, or it was killed from outside")
	}
	if reason := exit.Reason(); reason != "" {
		k.attempt.Note("the task was %s", reason)
	}
	if isWhole := k.attempt.Gather(); !isWhole && exit.State() == job.Done {
		exit.Code = notRunCode
	}
	k.conclude(exit, diskFull)
}

func (k *keeper) conclude(exit job.Exit, diskWasFull bool) {
	k.insist(func() error {
		return k.spool.Locked(func() error {
			settings, _ := k.spool.Settings() // with none there is no retry
			end := ending{
				entry:     k.hold.Entry,
				exit:      exit,
				retries:   settings.Retries,
				here:      spool.Location{Spool: k.spool.ID, Host: settings.Host},
				cancelled: k.spool.IsCancelled(),
				diskFull:  diskWasFull || exit.State() == job.Failed && k.spool.FullDisk() != "",
			}
			return k.hold.Conclude(end.lines())
		})
	})
}

// putBack lets a task that has not run wait again. fault is what kept it from starting, or nil.
func (k *keeper) putBack(fault error) {
	if fault != nil {
		k.spool.NoteFault(fault, hostFault(fault))
	}
	k.insist(func() error { return k.spool.Locked(k.hold.PutBack) })
}

// insist repeats a step until it works, as when a disk has room again. It reports false if the spool is gone first.
func (k *keeper) insist(step func() error) bool {
	for step() != nil {
		if k.spool.IsGone() {
			return false
		}
		time.Sleep(retryPause)
	}
	return true
}
