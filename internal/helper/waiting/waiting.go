//go:build linux

// Package waiting sees a job through that waits on its host with no client there: one that was
// queued, or one that has yielded or is to be retried. Its record lists it as pending meanwhile.
package waiting

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/record"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	// markInterval is how often the job's record is looked at for a stop.
	markInterval = 200 * time.Millisecond
	// faultPause is how long the job waits after a fault of the host.
	faultPause = 5 * time.Second
)

// A Job is one that may start after its client has gone.
type Job struct {
	// OnWarning is told when an attempt is about to be stopped for being idle.
	OnWarning func(placed job.Spec, text string)

	dirs   hostdir.Dirs
	spec   job.Spec
	probe  gpuprobe.Options
	folder record.Folder
	waiter *admit.Waiter

	after  *job.After // nil once it has succeeded
	token  *token     // nil once this host has it
	reason string     // as last recorded
	ended  job.Job    // zero until it is over here for good

	attempt int // that runs or is next, from 1
	retried int // how many of its retries it has used up

	retiring sync.WaitGroup // of the token
}

// Enlist keeps the job's files and image until Close, and lists the job.
func Enlist(dirs hostdir.Dirs, spec job.Spec, probe gpuprobe.Options) (*Job, error) {
	if spec.Stage != nil {
		if err := useStage(spec); err != nil {
			releaseStage(spec)
			return nil, err
		}
		if spec.InContainer() { // until a container mounts them, only this keeps clean away
			spec.Folders = append(slices.Clone(spec.Folders), spec.Stage.FrozenDir(), path.Join(spec.Stage.ProjectDir, "outputs"))
		}
	}
	j := &Job{dirs: dirs, spec: spec, probe: probe, folder: record.Of(dirs, spec.ID), attempt: 1}
	j.waiter = admit.NewWaiter(dirs, admit.ThisHost{}, time.Now())
	if spec.Queued != nil {
		j.after, j.token = spec.Queued.After, newToken(dirs, spec)
	}
	if err := j.list(); err != nil {
		j.folder.Remove()
		j.Close()
		return nil, fmt.Errorf("cannot write the job's record: %w", err)
	}
	return j, nil
}

// list shows the job as pending, with no cards.
func (j *Job) list() error {
	j.reason = "waits for its turn"
	if err := j.folder.NoteWaiting(j.reason); err != nil {
		return err
	}
	unplaced := j.spec
	unplaced.Assigned = job.Assignment{Name: j.spec.Name}
	log, err := j.folder.Create(unplaced)
	if err == nil {
		log.Close()
	}
	return err
}

// Close gives up the job's files and image.
func (j *Job) Close() {
	j.waiter.Leave()
	j.retiring.Wait()
	if j.spec.Stage != nil {
		releaseStage(j.spec)
	}
}

// Run returns the job when it is over for good, or the zero Job if it was left to another host or to its client.
// held is the claim of a job that was placed at once, or nil.
// report is called once: when the job has started or failed to, or with the first reason for which it waits.
func (j *Job) Run(ctx context.Context, held *claim.Claim, report func(job.Start)) job.Job {
	j.runAttempts(ctx, held, report)
	j.ended.Attempt = j.attempt
	return j.ended
}

func (j *Job) runAttempts(ctx context.Context, held *claim.Claim, report func(job.Start)) {
	isAtOnce := held != nil
	for {
		if !isAtOnce {
			held = j.awaitCards(ctx, report)
		}
		if held == nil {
			report(job.Start{Handle: j.spec.ID, Name: j.spec.Name, Waiting: j.reason})
			return
		}
		running, err := j.start(ctx, held)
		switch {
		case err == nil:
			report(running.Start)
			if !j.runsAgain(ctx, running) {
				return
			}
		case isAtOnce:
			j.folder.Remove()
			report(runtime.FailedStart(err))
			return
		case runtime.IsHostFault(err):
			j.block("the host cannot start it: " + hint.OneLine(err))
			report(job.Start{Handle: j.spec.ID, Name: j.spec.Name, Waiting: j.reason})
			time.Sleep(faultPause)
		default:
			j.fail(err)
			report(runtime.FailedStart(err))
			return
		}
		isAtOnce = false
	}
}

func (j *Job) start(ctx context.Context, held *claim.Claim) (*supervisor.Job, error) {
	rt, err := supervisor.RuntimeOf(j.dirs, j.spec)
	if err != nil {
		held.Release()
		return nil, err
	}
	running, err := supervisor.Start(ctx, j.dirs, j.spec, rt, held)
	if err == nil {
		j.noteReason("")
		placed := j.spec
		running.OnWarning(func(text string) { j.OnWarning(placed, text) })
	}
	return running, err
}

// runsAgain waits for the end of an attempt.
func (j *Job) runsAgain(ctx context.Context, running *supervisor.Job) bool {
	if j.spec.Kind() == job.KindContainer {
		j.passOnStop(ctx, running)
	}
	exit := running.Await(ctx)
	next := exit.Next(j.spec.Retries - j.retried)
	if next == job.Retry {
		j.retried++
	}
	if next != job.End {
		j.requeue()
		return true
	}
	if j.spec.Kind() == job.KindContainer {
		j.folder.Remove() // the container stands for the job
	} else {
		j.folder.EndWaiting("")
	}
	running.Tidy(ctx)
	j.ended = running.Describe(exit)
	return false
}

// requeue lists the job as waiting for its next attempt. On a full disk it waits all the same.
func (j *Job) requeue() {
	j.attempt++
	j.spec.Watch = 0
	_ = j.folder.NoteAttempt(j.attempt)
	_ = j.list()
	if j.spec.Kind() == job.KindContainer {
		return // a client puts that line before each container's log
	}
	if log, err := joblog.Create(string(j.folder)); err == nil {
		log.Note(job.AttemptName(j.attempt))
		log.Close()
	}
}

// passOnStop stops a container whose job was stopped by its record, as it is while it is listed as pending.
func (j *Job) passOnStop(ctx context.Context, running *supervisor.Job) {
	for {
		grace, isStopped := j.folder.Marked(runtime.Stopped)
		if isStopped && running.Runtime.Stop(ctx, runtime.Stopped, grace) == nil {
			return
		}
		select {
		case <-running.Ended():
			return
		case <-time.After(markInterval):
		}
	}
}

func (j *Job) fail(cause error) {
	if log, err := j.folder.Create(j.spec); err == nil {
		log.Note(cause.Error())
		log.Close()
	}
	exit := job.Exit{Code: job.NotRunCode, Time: time.Now()}
	_ = j.folder.NoteExit(exit) // else it is lost, and so a failure too
	j.endUnstarted(exit, "it could not be started; its log says why")
}

// endUnstarted ends a job that has waited, and gets no start. note says why, or is "".
func (j *Job) endUnstarted(exit job.Exit, note string) {
	j.folder.EndWaiting(note)
	j.ended = exit.Ended(j.spec.Job())
	j.ended.Note = cmp.Or(note, "it was waiting for its turn")
}

func (j *Job) noteReason(reason string) {
	if reason != j.reason && j.folder.NoteWaiting(reason) == nil {
		j.reason = reason
	}
}
