//go:build linux

package supervisor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/helper/admit"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/sharedfile"
	"github.com/fleet/fleet/internal/helper/ticket"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

const (
	// The pause between two samples doubles from the first to the last of a pair: for the ledger alone,
	firstSample, routineSample = 5 * time.Second, 30 * time.Second
	// and for a job that may have to yield, or must keep to its share.
	firstCloseSample, closeSample = time.Second, 5 * time.Second
	// hungPause follows a sample that took as long, since calls of nvidia-smi that hang would pile up.
	slowSample, hungPause = 9 * time.Second, 5 * time.Minute

	ticketInterval = 100 * time.Millisecond
)

// A usage is what the samples have shown of a job's cards.
type usage struct {
	mutex   sync.Mutex
	peakMiB int
	// busy is the sum of utilisation times seconds, over so many seconds.
	busy, seconds float64
}

func (u *usage) add(jobID string, cards []gpuprobe.GPU, span time.Duration) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for _, gpu := range cards {
		memory := gpu.MemoryByJob[jobID]
		isAlone := !gpu.HasOutsider && !slices.ContainsFunc(gpu.Tenants, func(id string) bool { return id != jobID && id != "" })
		if memory == 0 && isAlone && gpu.MemoryUsedMiB != nil {
			memory = *gpu.MemoryUsedMiB
		}
		u.peakMiB = max(u.peakMiB, memory)
		if gpu.Utilization != nil {
			u.busy += float64(*gpu.Utilization) * span.Seconds()
			u.seconds += span.Seconds()
		}
	}
}

func (u *usage) result() (peakMiB int, utilization *int) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.seconds > 0 {
		utilization = new(int(u.busy/u.seconds + 0.5))
	}
	return u.peakMiB, utilization
}

// sample looks at the job's cards until it ends. It acts only on what two samples in a row show.
func (j *Job) sample(ctx context.Context) {
	pause, longest := firstSample, routineSample
	if j.spec.Priority == job.Low || j.spec.Needs.ShareMiB > 0 || j.spec.IsMeasured {
		pause, longest = firstCloseSample, closeSample
	}
	wasInTheWay := false
	for last := time.Now(); !j.endsWithin(pause); last = time.Now() {
		began := time.Now()
		snapshot, _ := gpuprobe.Probe(ctx, admit.ThisHost{}, gpuprobe.Options{RemoteDir: j.dirs.Remote, Scope: gpuprobe.Processes})
		cards := snapshot.HeldBy(j.spec.ID) // none, if the probe has failed
		j.usage.add(j.spec.ID, cards, time.Since(last))

		hasOutgrown := placement.Outgrown(snapshot, j.spec.ID)
		meetsOutsider := j.spec.Priority == job.Low && slices.ContainsFunc(cards, func(gpu gpuprobe.GPU) bool { return gpu.HasOutsider })
		switch {
		case hasOutgrown && wasInTheWay:
			j.stop(ctx, runtime.Outgrown, job.ShortGrace)
			return
		case meetsOutsider && wasInTheWay:
			j.yield(ctx)
			return
		case hasOutgrown || meetsOutsider:
			pause = firstCloseSample
		case time.Since(began) >= slowSample:
			pause = hungPause
		default:
			pause = min(2*pause, longest)
		}
		wasInTheWay = hasOutgrown || meetsOutsider
	}
}

// heedTickets yields once a ticket of a higher priority asks for that.
func (j *Job) heedTickets(ctx context.Context) {
	asks := func(t hostdir.Ticket) bool {
		return t.Priority > job.Low && t.Blocked == "" && slices.Contains(t.Yield, j.spec.ID)
	}
	watch := sharedfile.Watch{Paths: []string{j.dirs.Tickets()}}
	for !j.endsWithin(ticketInterval) {
		if watch.HasChanged() && slices.ContainsFunc(ticket.ReadAll(j.dirs), asks) {
			j.yield(ctx)
			return
		}
	}
}

func (j *Job) yield(ctx context.Context) {
	grace := cmp.Or(j.spec.Grace, job.DefaultGrace)
	j.stopping.Do(func() {
		_ = j.claim.NoteYield(time.Now().Add(grace)) // without it, a ticket may ask another job too
		j.insistOnStop(ctx, runtime.Yielded, grace)
	})
}

// ledgerEntry returns what the job has used, now that it has ended.
func (j *Job) ledgerEntry() hostdir.LedgerEntry {
	spec := j.spec
	entry := hostdir.LedgerEntry{
		Version: hostdir.LedgerVersion, Job: spec.ID, User: spec.Person.Owner, Project: spec.Project, Priority: spec.Priority,
		GPUs: len(spec.Assigned.GPUUUIDs), Fraction: cmp.Or(spec.Assigned.Fraction, 1),
		Submitted: spec.Created, Started: j.started, Ended: time.Now(), State: j.exit.State(),
	}
	if heldUntil := spec.Assigned.HeldUntil; heldUntil.After(entry.Started) { // the hold has that time in its own entry
		entry.Fraction *= max(entry.Ended.Sub(heldUntil), 0).Seconds() / entry.Ended.Sub(entry.Started).Seconds()
	}
	entry.PeakMemoryMiB, entry.Utilization = j.usage.result()
	return entry
}
