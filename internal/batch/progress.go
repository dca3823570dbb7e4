package batch

import (
	"time"

	"github.com/fleet/fleet/internal/job"
)

// Progress sums up a batch that is being followed.
type Progress struct {
	Counts map[job.State]int
	Active []Task        // those that run, then a few that wait
	Left   time.Duration // 0 while it cannot be told
}

// A progressTally makes Progress of tasks.
type progressTally struct {
	counts           map[job.State]int
	running, waiting []Task
	took, spent      time.Duration // by those that are done, and those that run
}

func (p *progressTally) add(d Task) {
	const shownWaiting = 30
	if p.counts == nil {
		p.counts = map[job.State]int{}
	}
	p.counts[d.State]++
	switch d.State {
	case job.Running:
		p.running = append(p.running, d)
		if !d.Started.IsZero() {
			p.spent += time.Since(d.Started)
		}
	case job.Done:
		p.took += d.Ended.Sub(d.Started)
	case job.Pending, job.Unknown:
		if len(p.waiting) < shownWaiting {
			p.waiting = append(p.waiting, d)
		}
	default:
	}
}

func (p *progressTally) progress() Progress {
	progress := Progress{Counts: p.counts, Active: append(p.running, p.waiting...)}
	done, running := time.Duration(p.counts[job.Done]), time.Duration(len(p.running))
	if done > 0 && running > 0 {
		each := p.took / done
		progress.Left = max(each*(time.Duration(p.counts[job.Pending])+running)-min(p.spent, each*running), 0) / running
	}
	return progress
}
