// Package records reads what made a job's results: from a fetched folder, or from the job's host.
// The host's side is in helper/provenance.
package records

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// maxBytes is more than any record or patch has.
const maxBytes = 8 << 20

// An Entry is all that is known of one job.
type Entry struct {
	Host string // as the user calls it; "" if only its own name is known
	Job  job.Job
	// Record is nil for a job that has none, such as one of the first release.
	Record *job.Record
	// Patch leads from the record's commit to the job's code. It is nil if there were no changes, or it has gone.
	Patch []byte
	// Folder is the local one that the record was read from, or "".
	Folder string
}

// Spec returns nil if the job has no record.
func (e Entry) Spec() *job.Spec {
	if e.Record == nil {
		return nil
	}
	return e.Record.Spec
}

// LastAttempt returns the zero Attempt if none is on record.
func (e Entry) LastAttempt() job.Attempt {
	if e.Record == nil || len(e.Record.Attempts) == 0 {
		return job.Attempt{}
	}
	return e.Record.Attempts[len(e.Record.Attempts)-1]
}

// parse reads a record, which messages call name.
func parse(name string, text []byte) (*job.Record, error) {
	record := new(job.Record)
	err := json.Unmarshal(text, record)
	if record.Version > job.RecordVersion {
		return nil, hint.With(fmt.Errorf("%s was written by a later fleet", name), "upgrade fleet")
	}
	if err == nil && (record.Spec == nil || !job.IsID(record.Spec.ID)) {
		err = errors.New("it describes no job")
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read %s: %w", name, err), "if it was edited, remove it and fetch it again")
	}
	record.Attempts = slices.DeleteFunc(record.Attempts, func(a job.Attempt) bool { return a.Started.IsZero() })
	return record, nil
}

// jobAsRecorded returns the job as far as its record tells, for one that no host lists.
func (e Entry) jobAsRecorded() job.Job {
	j := e.Record.Spec.Job()
	j.Created, j.State = e.Record.Created, job.Unknown
	last := e.LastAttempt()
	j.Started = last.Started
	if len(j.GPUs) == 0 { // a scheduler chose them
		for _, card := range last.Cards {
			j.GPUs = append(j.GPUs, card.Index)
			j.GPUUUIDs = append(j.GPUUUIDs, card.UUID)
		}
	}
	if exit := last.Exit; exit != nil {
		j.State, j.Ended = exit.State(), exit.Time
		if !exit.Lost {
			j.ExitCode = &exit.Code
		}
		if last.SchedulerReason != "" && j.State == job.Done {
			j.State = job.Failed
		}
	}
	j.State, j.Note = cmp.Or(e.Record.State, j.State), e.Record.Note
	if !j.State.Ended() { // it was between two attempts
		j.State, j.ExitCode, j.Ended = job.Unknown, nil, time.Time{}
	}
	return j
}
