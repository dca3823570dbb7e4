//go:build linux

package supervisor

import (
	"cmp"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// noteSample takes in the job's cards as they are now, and tells its record and the other logins.
func (j *Job) noteSample(cards []gpuprobe.GPU, last time.Time) {
	if len(cards) > 0 {
		j.usage.add(j.spec.ID, cards, last.Sub(j.started), time.Since(j.started))
		j.recordUse()
	}
	j.publishSample(cards)
}

func (j *Job) publishSample(cards []gpuprobe.GPU) {
	if !j.hasCards() {
		return
	}
	sample := hostdir.Sample{LedgerEntry: j.ledgerEntry(job.Running), IdleSince: map[string]time.Time{}}
	for _, gpu := range cards {
		if !gpu.IdleSince.IsZero() {
			sample.IdleSince[gpu.UUID] = gpu.IdleSince.UTC()
		}
	}
	_ = j.inLedger.Publish(sample) // it is a tally, and the next sample tries again
}

// ledgerEntry returns what the job has used until now.
func (j *Job) ledgerEntry(state job.State) hostdir.LedgerEntry {
	spec, use := j.spec, j.usage.result()
	entry := hostdir.LedgerEntry{
		Version: hostdir.LedgerVersion, Job: spec.ID, User: spec.Person.Owner, Project: spec.Project, Priority: spec.Priority,
		GPUs: len(spec.Assigned.GPUUUIDs), Fraction: cmp.Or(spec.Assigned.Fraction, 1),
		WaitedSeconds: int(spec.Assigned.Waited.Round(time.Second).Seconds()),
		Started:       j.started.UTC(), Ended: time.Now().UTC(), State: state, Utilization: use.Utilization, PeakMemoryMiB: use.PeakMemoryMiB,
	}
	if spec.Node != nil {
		entry.Rank = spec.Node.Rank
	}
	if heldUntil := spec.Assigned.HeldUntil; heldUntil.After(entry.Started) { // the hold has that time in its own entry
		entry.Fraction *= max(entry.Ended.Sub(heldUntil), 0).Seconds() / max(entry.Ended.Sub(entry.Started), 1).Seconds()
	}
	return entry
}
