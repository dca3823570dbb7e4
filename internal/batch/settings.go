package batch

import (
	"math"
	"strconv"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/spool"
)

// All that is here needs the batch's lock.

// updateSettings works out every host's settings from the configuration.
func (b *batch) updateSettings() {
	usable := map[*batchHost][]gpuprobe.GPU{}
	for _, s := range b.batchHosts {
		s.room = s.estimateRoom()
		if s.wanted && (s.unfit == nil && s.room.barred == "" || s.tally.waiting > 0) { // what it has already may still run
			usable[s] = s.usable()
		}
	}
	groups, peers := b.shareOutCards(usable), b.peers()
	for _, s := range b.batchHosts {
		cards, takesPart := usable[s]
		s.settings = spool.Settings{
			Host: s.target.Name, Needs: s.needs(cards, groups[s]), Retries: b.file.Retries,
			Priority: b.file.priority, Grace: b.file.grace, AutoShare: s.autoShare(cards), Generation: b.generation(), Peers: peers[s.spoolID],
			Limits: b.limits(), Probe: s.probeOptions(), Cleanup: job.Text(b.file.Cleanup),
		}
		if takesPart {
			s.settings.Slots = s.slots(cards, groups[s])
		}
	}
}

// shareOutCards returns for how many tasks each host has cards. max_gpus goes round the hosts a task at a time, to open cards first.
// A host whose rules bar the batch gets what is left.
func (b *batch) shareOutCards(usable map[*batchHost][]gpuprobe.GPU) map[*batchHost]int {
	each, groups := b.file.request.Count, map[*batchHost]int{}
	left := math.MaxInt
	if most := b.config.Limits.MaxGPUs; most > 0 {
		left = most
	}
	isBarred := map[*batchHost]bool{}
	for s := range usable {
		isBarred[s] = s.isBarred()
	}
	goRound := func(counts func(*batchHost, gpuprobe.GPU) bool) {
		for hasGiven := each > 0; hasGiven; {
			hasGiven = false
			for _, s := range b.batchHosts {
				cards := lists.Filter(usable[s], func(gpu gpuprobe.GPU) bool { return counts(s, gpu) })
				if left >= each && groups[s] < b.file.request.JobsOn(cards) {
					groups[s]++
					left -= each
					hasGiven = true
				}
			}
		}
	}
	goRound(func(s *batchHost, gpu gpuprobe.GPU) bool { return !isBarred[s] && s.isOpen(gpu) })
	goRound(func(s *batchHost, _ gpuprobe.GPU) bool { return !isBarred[s] })
	goRound(func(*batchHost, gpuprobe.GPU) bool { return true })
	return groups
}

func (s *batchHost) slots(cards []gpuprobe.GPU, groups int) int {
	file := s.batch.file
	slots := groups * s.tasksPerCard()
	if groups > 0 && s.batch.config.Limits.MaxGPUs == 0 && s.runsOutside(cards) {
		slots += s.tally.running // or these would keep the new cards idle
	}
	if file.slots > 0 && (file.request.Count == 0 || file.slots < slots) {
		return file.slots
	}
	return slots
}

// needs returns what a task asks of any host.
func (f *File) needs() job.Needs {
	needs := placement.NeedsOf(f.request)
	needs.PerGPU, needs.ShareMiB = f.perGPU, f.shareMiB
	return needs
}

func (s *batchHost) needs(cards []gpuprobe.GPU, groups int) job.Needs {
	file := s.batch.file
	if s.tasksPerCard() > 1 && groups < len(cards) { // sharers would spread over them all
		cards = placement.CardsFor(cards, file.request.Count, groups, s.tierOf)
	}
	needs := file.needs()
	needs.Indexes = []int{}
	for _, gpu := range cards {
		needs.Indexes = append(needs.Indexes, gpu.Index)
	}
	return needs
}

// tierOf puts the cards first that tasks are on, so that they stay the choice, and then those that they could have.
func (s *batchHost) tierOf(gpu gpuprobe.GPU) int {
	const inUse, open, taken = 0, 1, 2
	switch {
	case s.tally.cards[gpu.UUID] > 0:
		return inUse
	case s.isOpen(gpu):
		return open
	}
	return taken
}

// runsOutside reports whether a task has a card that is no longer among cards.
func (s *batchHost) runsOutside(cards []gpuprobe.GPU) bool {
	inUse := lists.Filter(cards, func(gpu gpuprobe.GPU) bool { return s.tally.cards[gpu.UUID] > 0 })
	return len(inUse) < len(s.tally.cards)
}

// mostAutoSharers is how many tasks share = "auto" puts on a card. More would only take turns on it, and fill the host's own memory.
const mostAutoSharers = 8

// tasksPerCard returns how many tasks may come to be on the largest card.
func (s *batchHost) tasksPerCard() int {
	file, most := s.batch.file, 1
	if file.isAutoShare {
		return mostAutoSharers
	}
	for _, gpu := range s.snapshot.GPUs {
		most = max(most, placement.JobsPerCard(gpu, file.needs()))
	}
	return most
}

func (s *batchHost) autoShare(cards []gpuprobe.GPU) *spool.AutoShare {
	if !s.batch.file.isAutoShare {
		return nil
	}
	bounds := &spool.AutoShare{LeastMiB: 1}
	for _, gpu := range cards {
		bounds.LeastMiB = max(bounds.LeastMiB, placement.LargestShare(gpu, mostAutoSharers))
		bounds.MostMiB = max(bounds.MostMiB, placement.LargestShare(gpu, 2))
	}
	return bounds
}

func (b *batch) generation() string {
	return digest(strconv.Itoa(b.planLocation.Round), b.file.Command)
}
