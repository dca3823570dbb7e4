package grouping

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// offersOf reads the like of "nA0 aB1": for each card its vendor, its model and its tier.
func offersOf(text string) (offers []Offer) {
	for card, word := range strings.Fields(text) {
		offers = append(offers, Offer{Card: card, Vendor: word[:1], Model: word[1:2], Tier: int(word[2] - '0')})
	}
	return offers
}

func TestKindsAndTiersComeBeforeLinks(t *testing.T) {
	lastTwoAreLinked := func(a, b int) int {
		if a == 2 && b == 3 {
			return 9
		}
		return 1
	}
	for _, c := range []struct {
		name, offers string
		count        int
		want         string
	}{
		{"the linked pair", "nA0 nA0 nA0 nA0", 2, "[2 3]"},
		{"also if it is of another model", "nA0 nA0 nB0 nB0", 2, "[2 3]"},
		{"but one model before a link", "nA0 nB0 nA0 nC0", 2, "[0 2]"},
		{"a better tier before a link", "nA0 nA0 nA0 nA1", 2, "[0 1]"},
		{"a card of a better tier is not left for another model's link", "nA0 nA1 nB1 nB1", 2, "[0 1]"},
		{"models mix if they must", "nA0 aB0 nC0 aB1", 2, "[0 2]"},
		{"vendors never", "nA0 aA0 nA0 aA0", 3, "[]"},
		{"a worse tier before another vendor", "nA0 aB0 aB1 nA2", 2, "[1 2]"},
	} {
		if got := fmt.Sprint(NewLinks(4, lastTwoAreLinked).Choose(offersOf(c.offers), c.count, nil)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

const mostRank = 6

// A puzzle is a host on which a job must have the fixed cards, and may have the open ones. The spare ones are free for others.
type puzzle struct {
	cards, count       int
	rankOf             func(a, b int) int
	fixed, open, spare []int
}

func (p puzzle) choose() []int {
	var offers []Offer
	for tier, cards := range [][]int{p.fixed, p.open} {
		for _, card := range cards {
			offers = append(offers, Offer{Card: card, Tier: tier})
		}
	}
	return NewLinks(p.cards, p.rankOf).Choose(offers, p.count, p.spare)
}

// score is greater for a better group: its worst link, the sum, and then minus the links of each rank that it cuts.
func (p puzzle) score(group []int) []int {
	worst, sum, cut := mostRank, 0, make([]int, mostRank+1)
	for _, a := range group {
		for _, b := range slices.Concat(p.fixed, p.open, p.spare) {
			if a == b {
				continue
			}
			rank := p.rankOf(min(a, b), max(a, b))
			if slices.Contains(group, b) {
				worst, sum = min(worst, rank), sum+rank
			} else {
				cut[mostRank-rank]--
			}
		}
	}
	return append([]int{worst, sum}, cut...)
}

// bruteForce scores every subset. Of equals it returns the one with the lowest cards.
func (p puzzle) bruteForce() (best []int) {
	var bestScore []int
	for subset := range uint(1) << len(p.open) {
		if len(p.fixed)+bits.OnesCount(subset) != p.count {
			continue
		}
		group := slices.Clone(p.fixed)
		for i, card := range p.open {
			if subset>>i&1 == 1 {
				group = append(group, card)
			}
		}
		slices.Sort(group)
		score := p.score(group)
		if order := slices.Compare(score, bestScore); order > 0 || order == 0 && slices.Compare(group, best) < 0 {
			best, bestScore = group, score
		}
	}
	return best
}

func randomPuzzle(random *rand.Rand, cards int) puzzle {
	ranks, kinds := make([]int, cards*cards), 1+random.IntN(mostRank)
	for i := range ranks {
		ranks[i] = random.IntN(kinds + 1)
	}
	p := puzzle{cards: cards, rankOf: func(a, b int) int { return ranks[a*cards+b] }}
	for card := range cards {
		switch random.IntN(12) {
		case 0:
			p.fixed = append(p.fixed, card)
		case 1:
			p.spare = append(p.spare, card)
		case 2: // busy
		default:
			p.open = append(p.open, card)
		}
	}
	p.count = len(p.fixed) + 1 + random.IntN(len(p.open)+1)
	return p
}

func TestTheChoiceIsTheBestOnUpTo16Cards(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		cards := 1 + random.IntN(10)
		if seed%100 == 0 {
			cards = 16
		}
		p := randomPuzzle(random, cards)
		got, want := p.choose(), p.bruteForce()
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v with %v, want %v with %v", seed, got, p.score(got), want, p.score(want))
		}
	}
}

func TestALargeHostGivesTheSmallestHiveThatIsEnough(t *testing.T) {
	const cards, hiveSize = 256, 8
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		seat := random.Perm(cards)
		p := puzzle{cards: cards, count: 1 + random.IntN(5)}
		p.rankOf = func(a, b int) int {
			if seat[a]/hiveSize == seat[b]/hiveSize {
				return mostRank
			}
			return 1
		}
		freeIn := map[int]int{}
		for card := range cards {
			if random.IntN(3) > 0 {
				p.open = append(p.open, card)
				freeIn[seat[card]/hiveSize]++
			}
		}
		group := p.choose()
		hive := seat[group[0]] / hiveSize
		if len(slices.Compact(group)) != p.count || p.score(group)[0] != mostRank {
			t.Fatalf("seed %d: %v are not %d of one hive", seed, group, p.count)
		}
		for _, free := range freeIn {
			if free >= p.count && free < freeIn[hive] {
				t.Fatalf("seed %d: it takes %d from a hive of %d, and one has %d", seed, p.count, freeIn[hive], free)
			}
		}
	}
}
