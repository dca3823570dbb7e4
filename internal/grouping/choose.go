// Package grouping decides which cards of a host go together in one job. A card is its position in the host's list.
package grouping

import "slices"

// An Offer is a card that a job could have.
type Offer struct {
	Card int
	// Vendors are never mixed, and models only where that cannot be helped.
	Vendor, Model string
	// A job takes no card of a higher Tier than it has to. Cost orders the offers of one tier. Links decide among equals in both.
	Tier int
	Cost int64
}

func (o Offer) isEqualTo(other Offer) bool { return o.Tier == other.Tier && o.Cost == other.Cost }

// A kind is what the cards of one job have in common.
type kind struct{ vendor, model string }

func vendorOf(o Offer) kind { return kind{vendor: o.Vendor} }
func modelOf(o Offer) kind  { return kind{o.Vendor, o.Model} }

// Choose returns the cards for one job, in ascending order, or nil if there are too few. The offers come best first,
// and that order settles what the links leave open. free are the cards that are left to other jobs, offered or not.
func (l *Links) Choose(offers []Offer, count int, free []int) []int {
	if count < 1 {
		return nil
	}
	vendors := withEnough(offers, count, vendorOf)
	if vendors == nil {
		return nil
	}
	worstTier := vendors[0][count-1].Tier
	if end := slices.IndexFunc(offers, func(o Offer) bool { return o.Tier > worstTier }); end >= 0 {
		offers = offers[:end]
	}
	kinds := withEnough(offers, count, modelOf)
	if kinds == nil {
		kinds = withEnough(offers, count, vendorOf)
	}
	best := l.chooseOfKind(kinds[0], count, free)
	for _, other := range kinds[1:] {
		if !slices.EqualFunc(other[:count], kinds[0][:count], Offer.isEqualTo) {
			continue
		}
		// What is left over does not count here: it is no reason to give a job another model.
		if group := l.chooseOfKind(other, count, free); l.strengthOf(group).compare(l.strengthOf(best)) > 0 {
			best = group
		}
	}
	slices.Sort(best)
	return best
}

// Split returns the cards for up to so many jobs, each chosen from what those before it have left.
func (l *Links) Split(offers []Offer, count, jobs int) (groups [][]int) {
	offers = slices.Clone(offers)
	for len(groups) < jobs {
		group := l.Choose(offers, count, nil)
		if group == nil {
			break
		}
		groups = append(groups, group)
		offers = slices.DeleteFunc(offers, func(o Offer) bool { return slices.Contains(group, o.Card) })
	}
	return groups
}

// withEnough returns the offers of each kind that has count of them. The kind that gets to so many first comes first.
func withEnough(offers []Offer, count int, kindOf func(Offer) kind) (kinds [][]Offer) {
	if len(offers) < count {
		return nil
	}
	if !slices.ContainsFunc(offers, func(o Offer) bool { return kindOf(o) != kindOf(offers[0]) }) {
		return [][]Offer{offers}
	}
	var order []kind
	byKind := map[kind][]Offer{}
	for _, o := range offers {
		k := kindOf(o)
		byKind[k] = append(byKind[k], o)
		if len(byKind[k]) == count {
			order = append(order, k)
		}
	}
	for _, k := range order {
		kinds = append(kinds, byKind[k])
	}
	return kinds
}

// chooseOfKind takes the offers that are better than the last one needed, and the rest by their links from that one's equals.
func (l *Links) chooseOfKind(offers []Offer, count int, free []int) []int {
	cards := make([]int, len(offers))
	for i, o := range offers {
		cards[i] = o.Card
	}
	last := offers[count-1]
	start, end := slices.IndexFunc(offers, last.isEqualTo), count
	for end < len(offers) && offers[end].isEqualTo(last) {
		end++
	}
	if end == count || l.areUniform() {
		return cards[:count]
	}
	return l.bestGroup(cards[:start], cards[start:end], count, slices.Concat(cards, free))
}
