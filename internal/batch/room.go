package batch

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/spool"
)

// usable returns the cards that tasks may get here, busy or not, with those of a model together.
func (s *batchHost) usable() []gpuprobe.GPU {
	allowed := s.batch.config.ProbeOptions(s.target).AllowGPUs
	cards := slices.DeleteFunc(slices.Clone(s.snapshot.GPUs), func(gpu gpuprobe.GPU) bool {
		return gpu.State == gpuprobe.Unusable || gpu.UUID == "" || !s.batch.file.request.Fits(gpu) || allowed != nil && !slices.Contains(allowed, gpu.Index)
	})
	slices.SortStableFunc(cards, func(a, b gpuprobe.GPU) int { return strings.Compare(a.Model, b.Model) })
	return cards
}

func (s *batchHost) isOpen(gpu gpuprobe.GPU) bool {
	return gpu.State == gpuprobe.Free || s.tally.cards[gpu.UUID]
}

// width is how many tasks could run here at once, with others' work as it was last seen.
func (s *batchHost) width() int {
	file := s.batch.file
	if time.Since(s.lockedAt) < lockPause || s.tally.running == 0 && s.snapshot.Overloaded(s.batch.limits()) != "" {
		return 0
	} else if file.request.Count == 0 {
		return s.settings.Most
	}
	open := 0
	for _, gpu := range s.snapshot.GPUs {
		if s.isOpen(gpu) && gpu.UUID != "" && strings.Contains(s.settings.Cards, gpu.UUID) {
			open++
		}
	}
	return min(open/file.request.Count*file.perGPU, s.settings.Most)
}

// settle works out every host's settings from the configuration. It needs the batch's lock.
func (b *batch) settle() {
	file, limits := b.file, b.limits()
	usable, groups := map[*batchHost][]gpuprobe.GPU{}, map[*batchHost]int{}
	for _, s := range b.batchHosts {
		if s.wanted && (s.unfit == nil || s.tally.waiting > 0) { // what it has already may still run
			usable[s] = s.usable()
		}
	}
	// max_gpus goes round the hosts a task at a time, to open cards first.
	left := math.MaxInt
	if most := b.config.Limits.MaxGPUs; most > 0 {
		left = most
	}
	for _, onlyOpen := range []bool{true, false} {
		for given := file.request.Count > 0; given; {
			given = false
			for _, s := range b.batchHosts {
				cards := slices.DeleteFunc(slices.Clone(usable[s]), func(gpu gpuprobe.GPU) bool { return onlyOpen && !s.isOpen(gpu) })
				if left >= file.request.Count && groups[s] < len(cards)/file.request.Count {
					groups[s], left, given = groups[s]+1, left-file.request.Count, true
				}
			}
		}
	}
	for _, s := range b.batchHosts {
		s.settings = spool.Settings{
			Host: s.target.Name, GPUs: file.request.Count, PerGPU: file.perGPU, Most: groups[s] * file.perGPU,
			Retries: file.Retries, CPU: percent(limits.CPU), Memory: percent(limits.Memory), Cleanup: file.Cleanup,
		}
		if groups[s] > 0 && b.config.Limits.MaxGPUs == 0 && s.runsOutside(usable[s]) {
			s.settings.Most += s.tally.running // or these would keep the new cards idle
		}
		if _, takesPart := usable[s]; takesPart && file.slots > 0 && (file.request.Count == 0 || file.slots < s.settings.Most) {
			s.settings.Most = file.slots
		}
		cards := usable[s]
		if file.perGPU > 1 && groups[s] < len(cards) { // sharers would spread over them all
			closed := slices.DeleteFunc(slices.Clone(cards), s.isOpen)
			cards = append(slices.DeleteFunc(cards, func(gpu gpuprobe.GPU) bool { return !s.isOpen(gpu) }), closed...)[:groups[s]]
		}
		for _, gpu := range cards {
			s.settings.Cards += gpu.UUID + " "
		}
	}
}

// runsOutside reports whether a task has a card that is no longer among cards.
func (s *batchHost) runsOutside(cards []gpuprobe.GPU) bool {
	among := 0
	for _, gpu := range cards {
		if s.tally.cards[gpu.UUID] {
			among++
		}
	}
	return among < len(s.tally.cards)
}

// percent is a limit as the host reads it, where 100 is none.
func percent(limit float64) int {
	if limit <= 0 {
		return 100
	}
	return int(math.Ceil(limit))
}
