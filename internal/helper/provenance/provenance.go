//go:build linux

// Package provenance keeps the record of how each job ran, and leaves a copy with its results.
package provenance

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// mostAttempts keeps the record of a job that yields again and again small. The latest stay.
const mostAttempts = 100

// isKept is false for a hold, and for a rollout's container: they make no results.
func isKept(spec job.Spec) bool { return spec.HasResults() || spec.Task != nil }

// NoteStart adds an attempt to the record of a job that has just started.
func NoteStart(dirs hostdir.Dirs, spec job.Spec, started time.Time) error {
	if !isKept(spec) {
		return nil
	}
	earlier := spec.ID
	if spec.Task != nil && job.IsID(spec.Task.Continues) {
		earlier = spec.Task.Continues
	}
	attempts := load(dirs, earlier).Attempts
	for i := range attempts {
		attempts[i].Timeline = nil // only the last is drawn
	}
	attempts = append(attempts, newAttempt(spec, started))
	record := job.RecordOf(spec)
	record.Attempts = attempts[max(len(attempts)-mostAttempts, 0):]
	return write(dirs.Record(spec.ID), record, 0o600)
}

// NoteUse tells what the attempt that runs has used so far.
func NoteUse(dirs hostdir.Dirs, spec job.Spec, use job.Use) error {
	record := load(dirs, spec.ID)
	if len(record.Attempts) == 0 {
		return nil
	}
	record.Attempts[len(record.Attempts)-1].Use = use
	return write(dirs.Record(spec.ID), record, 0o600)
}

// An End is how an attempt ended, and what it used.
type End struct {
	Started time.Time
	Exit    *job.Exit // nil if the runtime cannot tell
	Use     job.Use
}

// NoteEnd completes the job's last attempt. If a job of run or deploy has written results, they get the record.
func NoteEnd(dirs hostdir.Dirs, spec job.Spec, end End) error {
	if !isKept(spec) {
		return nil
	}
	record := load(dirs, spec.ID)
	if len(record.Attempts) == 0 { // the disk was full at its start
		record = job.RecordOf(spec)
		record.Attempts = []job.Attempt{newAttempt(spec, end.Started)}
	}
	if last := &record.Attempts[len(record.Attempts)-1]; last.Exit == nil {
		last.Exit, last.Use = end.Exit, end.Use
	}
	err := write(dirs.Record(spec.ID), record, 0o600)
	if out := string(spec.ResultsIn(dirs.Projects()).Out); spec.HasResults() && hasEntries(out) {
		err = errors.Join(err, leave(record, out))
	}
	return err
}

// LeaveIn puts the record of the job with that id in the folder of its results. That comes only after
// the job's end, since some programs refuse to write to a folder that is not empty.
func LeaveIn(dirs hostdir.Dirs, id, out string) error { return leave(load(dirs, id), out) }

func leave(record job.Record, out string) error {
	if record.Spec == nil {
		return errors.New("the job has no record")
	}
	if err := write(path.Join(out, job.RecordFile), record, 0o644); err != nil {
		return err
	}
	return leavePatch(record.Spec.Stage, out)
}

// leavePatch gives out the uncommitted changes of a stage, if there were any. s may be nil.
func leavePatch(s *job.Stage, out string) error {
	target := path.Join(out, job.PatchFile)
	os.Remove(target) // an earlier attempt's
	if s.Patch() == "" {
		return nil
	}
	if os.Link(s.Patch(), target) == nil { // so the tasks of a batch share one
		return nil
	}
	return workdir.CopyFile(s.Patch(), target)
}

func newAttempt(spec job.Spec, started time.Time) job.Attempt {
	host, _ := os.Hostname() // a machine with no name has none to give
	return job.Attempt{Host: host, Cards: spec.Assigned.Cards, Started: started}
}

// load returns the zero Record if there is none that can be read.
func load(dirs hostdir.Dirs, id string) (record job.Record) {
	text, err := os.ReadFile(dirs.Record(id))
	if err != nil || json.Unmarshal(text, &record) != nil {
		return job.Record{}
	}
	return record
}

// write does not wait for the disk, since a job's cards wait for it.
func write(name string, record job.Record, mode os.FileMode) error {
	if err := os.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	draft, err := os.OpenFile(path.Join(path.Dir(name), ".fleet-"+job.NewID()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	encoder := json.NewEncoder(draft)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(record)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), name)
}

func hasEntries(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return !errors.Is(err, io.EOF)
}
