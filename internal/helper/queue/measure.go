//go:build linux

package queue

import (
	"regexp"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/helper/supervisor"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// settleTime is how long a task's peak of memory must stay as it is to count before the task has ended.
const settleTime = 20 * time.Second

// A peakWatch tells when a task has stopped growing.
type peakWatch struct {
	level int // MiB, when it last grew markedly
	since time.Time
}

func (p *peakWatch) hasSettled(peakMiB int, now time.Time) bool {
	const creepPercent = 2
	if peakMiB*100 > p.level*(100+creepPercent) {
		p.level, p.since = peakMiB, now
	}
	return p.level > 0 && now.Sub(p.since) >= settleTime
}

// measure follows a task's memory until it ends. Once that has settled, a task that began alone opens its cards to others.
func (r *runner) measure(running *supervisor.Job, held *claim.Claim) {
	var watch peakWatch
	noted := 0
	for {
		select {
		case <-running.Ended():
			return
		case <-time.After(time.Second):
		}
		peak := running.PeakMiB()
		if !watch.hasSettled(peak, time.Now()) || peak == noted {
			continue
		}
		noted = peak
		r.notePeak(peak)
		text := held.Text()
		share := r.settings.ShareMiB(r.spool.History(r.settings).PeakMiB)
		if text.ShareMiB == 0 && share > 0 && !r.spec.Task.RunsAlone {
			text.ShareMiB = share
			r.isSharing = held.Rewrite(text) == nil
		}
		r.spool.Wake()
	}
}

func (r *runner) notePeak(peakMiB int) {
	_ = r.spool.AddToHistory(r.settings, func(h *store.History) { h.PeakMiB = max(h.PeakMiB, peakMiB) }) // the next task tells it again
}

// What PyTorch, TensorFlow, JAX, CuPy and CUDA's own libraries say when a card is full.
var outOfMemory = regexp.MustCompile(`(?i)out[ _]?of[ _]?memory|resource_?exhausted|_ALLOC_FAILED|cudaErrorMemoryAllocation|\bOOM\b`)

// ranOutOfMemory goes by how a job ended, and by the end of its output.
func ranOutOfMemory(exit job.Exit, output []byte) bool {
	return spool.StateOf(exit) == spool.Failed && !exit.Strayed && (exit.Outgrown || exit.OutOfMemory || outOfMemory.Match(output))
}
