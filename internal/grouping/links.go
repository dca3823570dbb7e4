package grouping

import (
	"cmp"
	"math"
	"slices"
)

// Links say how well the cards of one host are connected. They are looked up when a choice first depends on them.
type Links struct {
	cards  int
	rankOf func(a, b int) int

	// ranks are those that occur, the best first. levels has, for each two cards, the position of their link among them.
	ranks  []int
	levels [][]int
}

// NewLinks returns the links of so many cards. rankOf is greater for a faster link, and is asked only with a < b.
// It is nil if no link is known.
func NewLinks(cards int, rankOf func(a, b int) int) *Links {
	return &Links{cards: cards, rankOf: rankOf}
}

// areUniform reports whether every group is as good as any other.
func (l *Links) areUniform() bool {
	if l.rankOf != nil && l.levels == nil {
		l.lookUp()
	}
	return len(l.ranks) < 2
}

func (l *Links) lookUp() {
	var ranks []int
	for a := range l.cards {
		for b := range a {
			rank := l.rankOf(b, a)
			ranks = append(ranks, rank)
			if !slices.Contains(l.ranks, rank) {
				l.ranks = append(l.ranks, rank)
			}
		}
	}
	slices.Sort(l.ranks)
	slices.Reverse(l.ranks)
	l.levels = slices.Collect(slices.Chunk(make([]int, l.cards*l.cards), l.cards))
	for a := range l.cards {
		for b := range a {
			level := slices.Index(l.ranks, ranks[0])
			l.levels[a][b], l.levels[b][a] = level, level
			ranks = ranks[1:]
		}
	}
}

// A strength is how well a group is linked. Its slowest link sets the pace of a job, so that counts first.
type strength struct{ worst, sum int }

// unlinked is the strength of fewer than two cards.
var unlinked = strength{worst: math.MaxInt}

func (s strength) compare(other strength) int {
	if s.worst != other.worst {
		return cmp.Compare(s.worst, other.worst)
	}
	return cmp.Compare(s.sum, other.sum)
}

func (s strength) with(rank int) strength { return strength{min(s.worst, rank), s.sum + rank} }

func (s strength) plus(other strength) strength {
	return strength{min(s.worst, other.worst), s.sum + other.sum}
}

func (l *Links) rank(a, b int) int { return l.ranks[l.levels[a][b]] }

// strengthTo returns the strength of the links from card to the group.
func (l *Links) strengthTo(group []int, card int) strength {
	s := unlinked
	for _, member := range group {
		s = s.with(l.rank(card, member))
	}
	return s
}

func (l *Links) strengthOf(group []int) strength {
	s := unlinked
	if l.areUniform() {
		return s
	}
	for i, card := range group {
		s = s.plus(l.strengthTo(group[:i], card))
	}
	return s
}
