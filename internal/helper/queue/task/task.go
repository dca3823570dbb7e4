//go:build linux

// Package task gives a batch's task its folders on this host, and gathers its results from them.
package task

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/helper/provenance"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/helper/stage"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// An Attempt is one run of a task.
type Attempt struct {
	spec job.Spec // as it was queued
	code store.Code
	work string // where it works
	out  string // its results
	// allSpares has the copies that earlier tasks have left as they found them.
	allSpares string
	// checkpoint lasts across the task's attempts.
	checkpoint string
	// yielded is the out of the attempt that this one goes on from, or "".
	yielded    string
	hasResumed bool // it has begun to take over that attempt's files
}

// NewAttempt says where the job of spec has its folders. ownCopy is the one that it works in, unless it shares another.
func NewAttempt(spec job.Spec, code store.Code, ownCopy, spares, results string) *Attempt {
	a := &Attempt{spec: spec, code: code, work: ownCopy, allSpares: spares, out: filepath.Join(results, string(spec.Task.Folder)+"."+spec.ID)}
	if !spec.InContainer() { // its links are those of its code, which may be older than its Spec
		a.spec.Data = code.Data()
	}
	a.spec.Runtime = code.RuntimeOf(spec)
	a.checkpoint = spool.CheckpointDir(results, spec.Task)
	if id := spec.Task.Continues; job.IsID(id) {
		a.yielded = filepath.Join(results, string(spec.Task.Folder)+"."+id)
	}
	if shared := spec.Task.Shared; shared != nil {
		a.work = cmp.Or(string(shared.Dir), code.Frozen)
	}
	return a
}

// errCodeGone is for a task whose code has been cleaned away.
var errCodeGone = errors.New("the code that this task was submitted with is gone; --retry-failed runs it with today's")

// Prepare makes the folders.
func (a *Attempt) Prepare(isRetry bool) error {
	if !a.code.Exists() {
		return errCodeGone
	}
	err := errors.Join(os.MkdirAll(a.out, 0o777), os.MkdirAll(a.checkpoint, 0o777))
	if err != nil {
		return err
	}
	shared := a.spec.Task.Shared
	switch {
	case shared == nil:
		err = a.makeCopy()
	case isRetry:
		err = a.restoreInputs(shared)
	}
	if err != nil {
		return err
	}
	if err := a.resume(); err != nil {
		return err
	}
	if err := os.MkdirAll(a.startDir(), 0o777); err != nil {
		return err
	}
	if !a.spec.InContainer() {
		return nil
	}
	for _, source := range a.spec.Task.Mounts {
		_ = os.MkdirAll(a.expand(source), 0o777) // it may be a file; else Docker makes it, as root
	}
	// Containers run as any user. The folders above these keep other logins out.
	return errors.Join(os.Chmod(a.checkpoint, 0o777), workdir.OpenTo(a.out, ""), workdir.OpenTo(a.work, ""))
}

func (a *Attempt) startDir() string { return filepath.Join(a.work, string(a.spec.Task.Workdir)) }

// Discard removes the folders of a task that has not run.
func (a *Attempt) Discard() {
	a.CloseCheckpoint()
	if a.handBack() != nil {
		return // they hold what an earlier attempt wrote
	}
	_ = os.RemoveAll(a.out) // what stays goes with the next clean
	if a.spec.Task.Shared == nil {
		_ = os.RemoveAll(a.work)
	}
}

// Spec returns the job, with all that only this host knows filled in.
func (a *Attempt) Spec() job.Spec {
	spec := a.spec
	spec.Env = a.expandAll(spec.Env)
	spec.Stage = stage.Of(a.code.Frozen)
	switch {
	case spec.Container != nil:
		container := *spec.Container
		container.ImageName, container.ImageID = container.Image, a.code.Image
		container.Image = cmp.Or(a.code.Image, container.Image)
		container.User = cmp.Or(container.User, a.code.User)
		container.Volumes = append(a.expandAll(container.Volumes), a.checkpoint+":"+job.CheckpointInside)
		spec.Container = &container
	case spec.Compose != nil:
		compose := *spec.Compose
		compose.Dir = job.Text(a.work)
		compose.Variables = a.expandAll(compose.Variables)
		spec.Compose = &compose
	default:
		spec.Dir = job.Text(a.startDir())
		spec.Environment = a.environment()
		spec.Env = append(spec.Env, "FLEET_OUT="+a.out, "FLEET_CHECKPOINT="+a.checkpoint)
		spec.Folders = append(slices.Clone(spec.Folders), a.out, a.checkpoint)
	}
	return spec
}

func (a *Attempt) expand(text string) string {
	return job.ExpandPlaceholders(text, func(name string) string {
		switch name {
		case job.WorkVariable:
			return a.work
		case job.OutVariable:
			return a.out
		}
		return os.Getenv(name)
	})
}

func (a *Attempt) expandAll(words job.Words) job.Words {
	expanded := make(job.Words, len(words))
	for i, word := range words {
		expanded[i] = a.expand(word)
	}
	return expanded
}

// SaveRecord puts the job's record with its results.
func (a *Attempt) SaveRecord(dirs hostdir.Dirs) {
	_ = provenance.LeaveIn(dirs, a.spec.ID, a.out) // the results matter more
}

func (a *Attempt) logFile() string { return filepath.Join(a.out, spool.LogName) }

// SaveLog puts the job's output with its results. If the disk has no room for that, it links to the file spare, if there is one.
func (a *Attempt) SaveLog(write func(io.Writer) error, spare string) {
	if _, err := os.Lstat(a.logFile()); err == nil && a.yielded != "" {
		_ = write(io.Discard) // a runner that has died has saved it, with earlier output that may be nowhere else
		return
	}
	earlier := a.earlierLogFiles()
	err := atomicfile.Write(a.logFile(), 0o666, func(to io.Writer) error {
		for _, name := range earlier {
			if err := copyFileTo(to, name); err != nil {
				return err
			}
		}
		return write(to)
	})
	if err != nil {
		_ = os.Link(spare, a.logFile()) // else the output stays with the job
		return
	}
	for _, name := range slices.Backward(earlier) {
		_ = os.Remove(name) // else its lines are there twice
	}
}

// Note adds a line of fleet's own to the task's log.
func (a *Attempt) Note(format string, args ...any) {
	if os.MkdirAll(a.out, 0o777) != nil {
		return // the record still tells how the task ended
	}
	log, err := os.OpenFile(a.logFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return
	}
	defer log.Close()
	_, _ = fmt.Fprintf(log, "fleet: %s\n", fmt.Sprintf(format, args...))
}
