//go:build linux

package supervisor

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

const (
	firstStep = 5 * time.Second
	// mostSteps keeps a record small however long its job runs: two steps then become one.
	mostSteps = 60
	// longestCover is the most time before it that a sample stands for.
	longestCover = 2 * routineSample
)

// A reading sums up the samples of a stretch of time.
type reading struct {
	// busy is the sum of utilisation times seconds, over so many seconds.
	busy, seconds float64
	memoryMiB     *int // the most
}

func (r reading) plus(other reading) reading {
	r.busy += other.busy
	r.seconds += other.seconds
	if r.memoryMiB == nil || other.memoryMiB != nil && *other.memoryMiB > *r.memoryMiB {
		r.memoryMiB = other.memoryMiB
	}
	return r
}

func (r reading) utilization() *int {
	if r.seconds == 0 {
		return nil
	}
	return new(int(r.busy/r.seconds + 0.5))
}

type cardUsage struct {
	index, memoryTotalMiB int
	steps                 []reading
}

// A usage is what the samples have shown of a job's cards.
type usage struct {
	mutex sync.Mutex
	step  time.Duration
	cards []*cardUsage
}

// add takes in a sample that stands for the time between from and to, which count from the job's start.
func (u *usage) add(jobID string, cards []gpuprobe.GPU, from, to time.Duration) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.step = cmp.Or(u.step, firstStep)
	for to > mostSteps*u.step {
		u.doubleStep()
	}
	from = max(from, to-longestCover, 0)
	for _, gpu := range cards {
		card := u.cardOf(gpu)
		for i := from / u.step; i*u.step < to; i++ {
			part := reading{memoryMiB: memoryOf(jobID, gpu)}
			if gpu.Utilization != nil {
				part.seconds = (min(to, (i+1)*u.step) - max(from, i*u.step)).Seconds()
				part.busy = float64(*gpu.Utilization) * part.seconds
			}
			for len(card.steps) <= int(i) {
				card.steps = append(card.steps, reading{})
			}
			card.steps[i] = card.steps[i].plus(part)
		}
	}
}

// memoryOf returns what the job has on a card, or nil if that cannot be told from what others have.
func memoryOf(jobID string, gpu gpuprobe.GPU) *int {
	own := gpu.MemoryByJob[jobID]
	isAlone := !gpu.HasOutsider && !slices.ContainsFunc(gpu.Tenants, func(id string) bool { return id != jobID && id != "" })
	switch {
	case own > 0:
		return &own
	case isAlone:
		return gpu.MemoryUsedMiB
	}
	return nil
}

func (u *usage) cardOf(gpu gpuprobe.GPU) *cardUsage {
	for _, card := range u.cards {
		if card.index == gpu.Index {
			return card
		}
	}
	card := &cardUsage{index: gpu.Index, memoryTotalMiB: *cmp.Or(gpu.MemoryTotalMiB, new(int))}
	u.cards = append(u.cards, card)
	return card
}

func (u *usage) doubleStep() {
	u.step *= 2
	for _, card := range u.cards {
		merged := make([]reading, (len(card.steps)+1)/2)
		for i, step := range card.steps {
			merged[i/2] = merged[i/2].plus(step)
		}
		card.steps = merged
	}
}

func (u *usage) result() job.Use {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if len(u.cards) == 0 {
		return job.Use{}
	}
	var all reading
	timeline := job.Timeline{StepSeconds: int(u.step.Seconds())}
	for _, card := range u.cards {
		line := job.CardTimeline{Index: card.index, MemoryTotalMiB: card.memoryTotalMiB}
		for _, step := range card.steps {
			line.Utilization = append(line.Utilization, step.utilization())
			line.MemoryMiB = append(line.MemoryMiB, step.memoryMiB)
			all = all.plus(step)
		}
		timeline.Cards = append(timeline.Cards, line)
	}
	return job.Use{Utilization: all.utilization(), PeakMemoryMiB: *cmp.Or(all.memoryMiB, new(int)), Timeline: &timeline}
}
