package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/job"
)

// Barred returns the rule by which a host would never start a job like spec, or "".
func Barred(snapshot gpuprobe.Snapshot, spec job.Spec) string {
	rules := snapshot.Queue.Rules
	w := newWaiter(TicketOf("", spec, 1), snapshot.Queue)
	if reason := cmp.Or(rules.Closed(), overLimits(w, rules)); reason != "" {
		return reason
	}
	if rules.AllowGPUs == nil && spec.Needs.ShareMiB == 0 {
		return ""
	}
	ofKind, allowed, largeEnough := 0, 0, 0
	for _, gpu := range snapshot.GPUs {
		if !RequestOf(spec.Needs).Fits(gpu) {
			continue
		}
		ofKind++
		if gpu.IsAmong(rules.AllowGPUs) {
			allowed++
		}
		if isOfKind(&gpu, spec.Needs) {
			largeEnough++
		}
	}
	wanted := spec.Needs.GPUs
	switch {
	case ofKind < wanted:
		return ""
	case allowed < wanted:
		return fmt.Sprintf("allow_gpus in %s leaves %d of the %d GPUs that the job needs", hostrules.Path, allowed, wanted)
	case largeEnough < wanted:
		return fmt.Sprintf("a share of %s and 1G for its CUDA context is more than a GPU here has", gigabytes(spec.Needs.ShareMiB))
	}
	return ""
}

func overLimits(w *waiter, rules hostrules.Rules) string {
	cards := w.Needs.GPUs
	if w.Needs.ShareMiB == 0 {
		cards *= w.together
	}
	switch {
	case rules.MaxGPUsPerUser > 0 && cards > rules.MaxGPUsPerUser:
		return fmt.Sprintf("max_gpus_per_user in %s allows %d, and it needs %d", hostrules.Path, rules.MaxGPUsPerUser, cards)
	case rules.MaxTime > 0 && w.Timeout > rules.MaxTime:
		return fmt.Sprintf("max_time in %s allows %s, and it asks for %s", hostrules.Path, brief(rules.MaxTime), brief(w.Timeout))
	}
	return ""
}

func gigabytes(mib int) string { return fmt.Sprintf("%.3gG", float64(mib)/1024) }

// brief returns 2h for 2h0m0s.
func brief(d time.Duration) string {
	text := strings.Replace(d.String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

// explain says what a ticket that has had its turn waits for.
func (p *pass) explain(w *waiter) string {
	var keeper *waiter // of a card that w could else have had
	for _, c := range p.cards {
		if other := c.keeper(); other != nil && other != w && c.suits(w) && c.isOpenIfAlone(w) {
			keeper = other
			break
		}
	}
	wanted := w.Needs.GPUs * w.together
	switch {
	case p.moreAllowed(w.User) < w.Needs.GPUs:
		return fmt.Sprintf("max_gpus_per_user in %s allows %s no more than %d", hostrules.Path, w.User, p.Rules.MaxGPUsPerUser)
	case w.SpansHosts() && !w.isOwn && (w.CollectsElsewhere || len(w.collected) >= wanted):
		return "waits for GPUs on other hosts"
	case len(w.collected) > 0 && len(w.collected) < wanted && (!w.isOwn || len(w.Collected) > 0):
		return fmt.Sprintf("has collected %d of its %d GPUs", len(w.collected), wanted)
	case keeper != nil:
		return fmt.Sprintf("no free GPU but those kept for %s of %s, which is ahead in the queue", keeper.Name, keeper.User)
	}
	return p.shortfall(w)
}

// shortfall says what the host itself lacks.
func (p *pass) shortfall(w *waiter) string {
	gpus := make([]gpuprobe.GPU, len(p.cards))
	for i, c := range p.cards {
		gpus[i] = *c.GPU
		if !w.isOwn {
			gpus[i].State = c.SharedState()
		}
	}
	shortfall := RequestOf(w.Needs).Shortfall(gpus)
	switch {
	case shortfall == "":
		return fmt.Sprintf("no %d free GPUs", w.Needs.GPUs*w.together)
	case w.Needs.ShareMiB > 0:
		return shortfall + ", and no shared one with " + gigabytes(w.Needs.ShareMiB) + " to spare"
	}
	return shortfall
}

// isOpenIfAlone reports whether w could have had the card, with nobody else in the queue.
func (c *card) isOpenIfAlone(w *waiter) bool {
	running := slices.DeleteFunc(slices.Clone(c.jobsBeside(w)), func(claim *hostdir.Claim) bool { return claim.Job == "" })
	return c.isClear && c.mayJoin(w, running)
}

// explainStart says what a ticket waits for whose turn has come.
func explainStart(w *waiter) string {
	if len(w.starts) == 0 || len(w.starts[0].yielding) == 0 {
		return "it is starting"
	}
	low := w.starts[0].yielding[0]
	return fmt.Sprintf("waits for %s of %s to yield", low.Name, low.User)
}
