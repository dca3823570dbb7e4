package grouping

import (
	"cmp"
	"slices"
)

// mostGroupsTried is how many ways there are to take 8 cards of 16. So the choice is exact on any host of up to 16.
const mostGroupsTried = 12_870

// A search finds the strongest group. Of equals it takes the one that cuts the fewest of the best links to the cards that stay free.
type search struct {
	*Links
	count int
	open  []int
	// toFree counts, for each card that may be in the group, its links of each level to free cards.
	toFree [][]int

	best         []int
	bestStrength strength
	// A cut counts, for each level, the links from a group to the other free cards.
	bestCut, cut []int
}

// bestGroup returns count cards: all of fixed, and the rest from open. free includes both.
func (l *Links) bestGroup(fixed, open []int, count int, free []int) []int {
	s := search{Links: l, count: count, open: open, bestCut: make([]int, len(l.ranks)), cut: make([]int, len(l.ranks))}
	s.countLinks(slices.Concat(fixed, open), free)
	group := append(make([]int, 0, count), fixed...)
	if canTryAll(len(open), count-len(fixed)) {
		s.tryAll(group, l.strengthOf(group), open)
		return s.best
	}
	stride := 1 + count/8 // a large group grows from any of its cards, so fewer need be tried
	for i := 0; i < len(open); i += stride {
		s.grow(append(group, open[i]))
	}
	return s.best
}

func canTryAll(cards, count int) bool {
	groups := 1
	for i := range min(count, cards-count) {
		groups = groups * (cards - i) / (i + 1)
		if groups > mostGroupsTried {
			return false
		}
	}
	return true
}

func (s *search) countLinks(cards, free []int) {
	slices.Sort(free)
	free = slices.Compact(free)
	s.toFree = slices.Collect(slices.Chunk(make([]int, s.cards*len(s.ranks)), len(s.ranks)))
	for _, card := range cards {
		counts, levels := s.toFree[card], s.levels[card]
		for _, other := range free {
			if other != card {
				counts[levels[other]]++
			}
		}
	}
}

// tryAll completes the group from open in every way that may beat the best so far.
func (s *search) tryAll(group []int, has strength, open []int) {
	missing := s.count - len(group)
	if missing == 0 {
		s.consider(group, has)
		return
	}
	linksToCome := missing*len(group) + missing*(missing-1)/2
	atBest := strength{has.worst, has.sum + linksToCome*s.ranks[0]}
	if s.best != nil && atBest.compare(s.bestStrength) < 0 {
		return
	}
	for i, card := range open[:len(open)-missing+1] {
		s.tryAll(append(group, card), has.plus(s.strengthTo(group, card)), open[i+1:])
	}
}

// grow completes the group with one card after another, each the best linked to those before it.
func (s *search) grow(group []int) {
	type candidate struct {
		card    int
		toGroup strength
	}
	candidates := make([]candidate, 0, len(s.open))
	for _, card := range s.open {
		if !slices.Contains(group, card) {
			candidates = append(candidates, candidate{card, s.strengthTo(group, card)})
		}
	}
	for len(group) < s.count {
		next := 0
		for i, c := range candidates {
			order := c.toGroup.compare(candidates[next].toGroup)
			if order > 0 || order == 0 && slices.Compare(s.toFree[c.card], s.toFree[candidates[next].card]) < 0 {
				next = i
			}
		}
		added := candidates[next].card
		group = append(group, added)
		candidates = slices.Delete(candidates, next, next+1)
		for i, c := range candidates {
			candidates[i].toGroup = c.toGroup.with(s.rank(added, c.card))
		}
	}
	s.consider(group, s.strengthOf(group))
}

// consider keeps the earlier of two equal groups.
func (s *search) consider(group []int, has strength) {
	order := has.compare(s.bestStrength)
	if s.best != nil && order < 0 {
		return
	}
	s.countCut(group)
	if s.best == nil || cmp.Or(order, slices.Compare(s.bestCut, s.cut)) > 0 {
		s.best, s.bestStrength = append(s.best[:0], group...), has
		copy(s.bestCut, s.cut)
	}
}

func (s *search) countCut(group []int) {
	clear(s.cut)
	for i, card := range group {
		for level, links := range s.toFree[card] {
			s.cut[level] += links
		}
		for _, member := range group[:i] {
			s.cut[s.levels[card][member]] -= 2 // it was counted from both ends
		}
	}
}
