package fleet

import (
	"context"
	"fmt"

	"github.com/fleet/fleet/internal/hint"
)

// mayYetFit reports whether waiting can help: it cannot for cards that no host has.
func (d *deploy) mayYetFit() bool {
	room := 0
	for _, s := range d.sites {
		if s.isCandidate() {
			room += s.capacityWhenIdle()
		}
	}
	return room >= max(d.Total, 1)
}

// pause tells what each host waits for, and reports whether the next round may begin.
func (d *deploy) pause(ctx context.Context, why outcome) bool {
	for _, s := range d.sites {
		if why == tooFew && s.isCandidate() {
			s.Step("wait", s.verdict().Error())
		}
	}
	return awaitNextTry(ctx, why == outrun)
}

func (d *deploy) shortage() error {
	if d.hasStarted() {
		return nil
	}
	room, answered := 0, false
	for _, s := range d.sites {
		if s.err == nil {
			room, answered = room+s.capacity(s.snapshot), true
		}
	}
	if !answered {
		return nil // the hosts' own errors say it all
	}
	next := "add --wait to start when cards come free; 'fleet availability' shows who holds them"
	if !d.mayYetFit() {
		next = "these hosts would not have enough even if idle; ask for less, or name other hosts; 'fleet availability' shows their cards"
	}
	if d.Total > 0 {
		return hint.With(fmt.Errorf("%w: there is room for %d of the %d jobs", ErrNoFreeGPU, min(room, d.Total-1), d.Total), "%s", next)
	}
	return hint.With(fmt.Errorf("%w: no host has %s", ErrNoFreeGPU, d.describeNeed()), "%s", next)
}

func (d *deploy) describeNeed() string {
	need := "a free GPU"
	if d.GPUs.Count > 1 {
		need = fmt.Sprintf("%d free GPUs", d.GPUs.Count)
	}
	if d.GPUs.Model != "" || d.GPUs.MemoryMiB > 0 || d.GPUs.Indexes != nil {
		need += " of the kind asked for"
	}
	return need
}
