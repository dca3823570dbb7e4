package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	// longRunning is how long a job with no time-out may have run for a ticket still to wait for its end.
	longRunning = 12 * time.Hour
	// longestGuess bounds the guess that a job with no time-out goes on for as long again as it has run.
	longestGuess = time.Hour
	// stuckAfter is how long past its end a job may still hold a card before nobody counts on that any more.
	stuckAfter = 5 * time.Minute
	// driverPercent of a card's memory is kept by the driver itself.
	driverPercent = 1
)

// A card is a GPU during one pass over the queue. The starts of earlier tickets are among its claims.
type card struct {
	*gpuprobe.GPU
	position int // among the host's cards
	claims   []*hostdir.Claim
	// leaving are the low jobs that are to yield. Whatever gets the card starts when they have gone.
	leaving []*hostdir.Claim
	// isUsable says that it is for somebody, though the user's own allow_gpus may bar it.
	isUsable bool
	// isClear says that nothing but claims is seen to hold it, and isCertain that nothing else can.
	isClear, isCertain bool

	promisedTo *waiter // the first to start on it in this pass
	// collector keeps the card, and expects to start at neededAt.
	collector *waiter
	neededAt  time.Time
	// isContested says that a collector could use it.
	isContested bool
}

func newCards(snapshot gpuprobe.Snapshot) []*card {
	claims := claimsByCard(snapshot.Queue.Claims)
	cards := make([]*card, len(snapshot.GPUs))
	for i := range cards {
		gpu := &snapshot.GPUs[i]
		cards[i] = newCard(gpu, claims[gpu.UUID])
		cards[i].position = i
	}
	return cards
}

func newCard(gpu *gpuprobe.GPU, claims []*hostdir.Claim) *card {
	c := &card{GPU: gpu, claims: slices.Clip(claims)}
	state := gpu.SharedState()
	c.isUsable = state != gpuprobe.Unusable
	c.isClear = state == gpuprobe.Free || state == gpuprobe.Busy && len(claims) > 0 && !gpu.HasOutsider
	c.isCertain = c.isClear && !slices.ContainsFunc(gpu.Tenants, func(id string) bool {
		return !slices.ContainsFunc(claims, func(claim *hostdir.Claim) bool { return claim.Job == id })
	})
	return c
}

// keeper returns the first ticket in this pass to start on the card or to collect it, or nil.
func (c *card) keeper() *waiter { return cmp.Or(c.promisedTo, c.collector) }

// isFree reports whether any job could have the card to itself.
func (c *card) isFree() bool {
	return c.isUsable && c.isCertain && len(c.claims) == 0 && c.collector == nil
}

// suits reports whether the card is of the kind that w may have, free or not.
func (c *card) suits(w *waiter) bool {
	if w.isOwn && c.State == gpuprobe.Unusable {
		return false
	}
	return c.isUsable && isOfKind(c.GPU, w.Needs)
}

func isOfKind(gpu *gpuprobe.GPU, needs job.Needs) bool {
	fitsShare := needs.ShareMiB == 0 || gpu.MemoryTotalMiB == nil || needs.ShareMiB+job.ContextMiB <= capacity(gpu)
	return fitsShare && RequestOf(needs).Fits(*gpu)
}

// isUsedBy counts a low job until it has gone.
func (c *card) isUsedBy(user string) bool {
	isTheirs := func(claim *hostdir.Claim) bool { return claim.User == user }
	return slices.ContainsFunc(c.claims, isTheirs) || slices.ContainsFunc(c.leaving, isTheirs)
}

func (w *waiter) owns(hold *hostdir.Claim) bool {
	return hold.IsHold && hold.User == w.User && !w.IsHold
}

// holdOf returns the hold by which w's user keeps the card, or nil.
func (c *card) holdOf(w *waiter) *hostdir.Claim {
	if i := slices.IndexFunc(c.claims, w.owns); i >= 0 {
		return c.claims[i]
	}
	return nil
}

// jobsBeside returns the claims that a job of w's would have to share the card with.
func (c *card) jobsBeside(w *waiter) []*hostdir.Claim {
	if c.holdOf(w) == nil {
		return c.claims
	}
	return slices.DeleteFunc(slices.Clone(c.claims), w.owns)
}

// capacity returns the MiB that sharing jobs may have together; 0 if that is not known.
func capacity(gpu *gpuprobe.GPU) int {
	if gpu.MemoryTotalMiB == nil {
		return 0
	}
	return *gpu.MemoryTotalMiB * (100 - driverPercent) / 100
}

// spareMiB returns the memory that is left beside these sharing jobs. Each counts at the larger of stated and seen.
func spareMiB(gpu *gpuprobe.GPU, sharers []*hostdir.Claim) int {
	spare := capacity(gpu)
	for _, claim := range sharers {
		spare -= max(claim.ShareMiB+job.ContextMiB, gpu.MemoryByJob[claim.Job])
	}
	if gpu.MemoryUsedMiB == nil {
		return spare
	}
	// A driver may not tell each process's memory, and a desktop has some too.
	free := capacity(gpu) - *gpu.MemoryUsedMiB
	for id, seen := range gpu.MemoryByJob {
		if !slices.ContainsFunc(sharers, func(claim *hostdir.Claim) bool { return claim.Job == id }) {
			free += seen // that job is to yield
		}
	}
	return min(spare, free)
}

// mayJoin reports whether a job of w's may run on the card beside these.
func (c *card) mayJoin(w *waiter, others []*hostdir.Claim) bool {
	switch {
	case len(others) == 0:
		return true
	case c.IsExclusive || !c.isCertain:
		return false
	case w.Needs.ShareMiB > 0:
		allShare := !slices.ContainsFunc(others, func(claim *hostdir.Claim) bool { return claim.ShareMiB == 0 })
		return allShare && spareMiB(c.GPU, others) >= w.Needs.ShareMiB+job.ContextMiB
	}
	isStranger := func(claim *hostdir.Claim) bool { return claim.Batch == "" || claim.Batch != w.ID || claim.ShareMiB > 0 }
	return len(others) < siblingsPerCard(c.GPU, w.Needs) && !slices.ContainsFunc(others, isStranger)
}

// yieldsTo reports whether a job would make room for w.
func yieldsTo(claim *hostdir.Claim, w *waiter, now time.Time) bool {
	isStuck := !claim.YieldsBy.IsZero() && now.Sub(claim.YieldsBy) > stuckAfter
	return claim.Priority == job.Low && w.Priority > job.Low && !claim.IsUnsupervised && !claim.IsHold && !isStuck
}

// freeAt returns when w could have the card. It reports false if that is not worth waiting for.
func (c *card) freeAt(w *waiter, now time.Time) (time.Time, bool) {
	latest := now
	for _, claim := range c.jobsBeside(w) {
		if yieldsTo(claim, w, now) {
			continue
		}
		end, isForeseen := expectedEnd(claim, now, w.keeps(c) && claim.Priority <= w.Priority)
		if !isForeseen {
			return end, false
		}
		if end.After(latest) {
			latest = end
		}
	}
	return latest, c.isClear
}

// expectedEnd waits for a notebook or a shell only if it fills a gap, which its time-out has let it do.
func expectedEnd(claim *hostdir.Claim, now time.Time, isInGap bool) (time.Time, bool) {
	hasTimeout := !claim.Until.IsZero()
	switch {
	case claim.Since.IsZero(): // a fleet with no queue would refill the card
		return time.Time{}, false
	case claim.IsLasting && (!hasTimeout || !isInGap):
		return time.Time{}, false
	case hasTimeout:
		return claim.Until, now.Sub(claim.Until) < stuckAfter
	}
	ran := max(now.Sub(claim.Since), time.Second) // one that has only just started is not about to end
	return now.Add(min(ran, longestGuess)), ran < longRunning
}

// fractionOf returns how much of the card counts as a job's.
func (c *card) fractionOf(shareMiB int) float64 {
	if shareMiB == 0 || capacity(c.GPU) == 0 {
		return 1
	}
	return min(float64(shareMiB+job.ContextMiB)/float64(capacity(c.GPU)), 1)
}

// Outgrown reports whether a sharing job uses more of a card than it has stated, and by that takes room from the others there.
func Outgrown(snapshot gpuprobe.Snapshot, jobID string) bool {
	claims := claimsByCard(snapshot.Queue.Claims)
	return slices.ContainsFunc(snapshot.GPUs, func(gpu gpuprobe.GPU) bool {
		sharers := slices.DeleteFunc(claims[gpu.UUID], func(claim *hostdir.Claim) bool { return claim.IsHold })
		isOver := func(claim *hostdir.Claim) bool {
			return claim.Job == jobID && claim.ShareMiB > 0 && gpu.MemoryByJob[jobID] > claim.ShareMiB+job.ContextMiB
		}
		gpu.MemoryUsedMiB = nil // what is not the sharers' own is no reason to stop one
		return len(sharers) > 1 && slices.ContainsFunc(sharers, isOver) && spareMiB(&gpu, sharers) < 0
	})
}

func claimsByCard(claims []hostdir.Claim) map[string][]*hostdir.Claim {
	byCard := map[string][]*hostdir.Claim{}
	for i := range claims {
		for _, uuid := range claims[i].GPUUUIDs {
			byCard[uuid] = append(byCard[uuid], &claims[i])
		}
	}
	return byCard
}
