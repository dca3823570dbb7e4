package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A schedule is what one system has made of the mixed workload.
type schedule struct {
	began, ended time.Time
	works        []playedWork
}

type playedWork struct {
	work
	submitted time.Time // when its command was typed
	turns     []turn    // the earliest first
}

func newSchedule(began time.Time, arrivals []arrival, turns []turn) schedule {
	s := schedule{began: began, ended: slices.MaxFunc(turns, func(a, b turn) int { return a.ended.Compare(b.ended) }).ended}
	for _, a := range arrivals {
		s.works = append(s.works, playedWork{a.work, began.Add(a.at), turnsOf(a.name, turns)})
	}
	return s
}

func (w playedWork) waits() (waits []time.Duration) {
	for _, t := range w.turns {
		waits = append(waits, t.began.Sub(w.submitted))
	}
	return waits
}

func (w playedWork) describeWaits() string {
	waits := timing{times: w.waits()}
	if !w.isSweep() {
		return brief(waits.worst())
	}
	return fmt.Sprintf("%s to %s, the median %s", brief(waits.times[0]), brief(waits.worst()), brief(waits.median()))
}

func (s schedule) waits() (all timing) {
	for _, w := range s.works {
		all.times = append(all.times, w.waits()...)
	}
	slices.Sort(all.times)
	return all
}

// firstWaits counts a sweep once, since most of its tasks wait for each other.
func (s schedule) firstWaits() (firsts timing) {
	for _, w := range s.works {
		firsts.times = append(firsts.times, w.waits()[0])
	}
	slices.Sort(firsts.times)
	return firsts
}

// cardSeconds returns each person's.
func (s schedule) cardSeconds() map[string]float64 {
	got := map[string]float64{}
	for _, w := range s.works {
		for _, t := range w.turns {
			got[w.person] += t.cardSeconds()
		}
	}
	return got
}

// cardUse is the part of the cards' time that jobs had, from the first submission to the last end.
func (s schedule) cardUse() (use float64) {
	for _, seconds := range s.cardSeconds() {
		use += seconds / (mixedCards * s.ended.Sub(s.began).Seconds())
	}
	return use
}

// shares returns, for each of people, the card time that they got over what they were due.
func (s schedule) shares() (shares []float64) {
	const step = 50 * time.Millisecond
	due := map[string]float64{}
	for now := s.began; now.Before(s.ended); now = now.Add(step) {
		for person, cards := range splitEvenly(mixedCards, s.demandAt(now)) {
			due[person] += cards * step.Seconds()
		}
	}
	got := s.cardSeconds()
	for _, person := range people {
		shares = append(shares, got[person]/due[person])
	}
	return shares
}

// demandAt returns how many cards each person's waiting and running jobs ask for.
func (s schedule) demandAt(now time.Time) map[string]float64 {
	demand := map[string]float64{}
	for _, w := range s.works {
		for _, t := range w.turns {
			if !now.Before(w.submitted) && now.Before(t.ended) {
				demand[w.person] += float64(w.cards)
			}
		}
	}
	return demand
}

// splitEvenly is the max-min fair split: all get the same, and what one does not ask for goes to the others.
func splitEvenly(cards float64, demand map[string]float64) map[string]float64 {
	split := map[string]float64{}
	modestFirst := slices.SortedFunc(maps.Keys(demand), func(a, b string) int { return cmp.Compare(demand[a], demand[b]) })
	for i, person := range modestFirst {
		split[person] = min(demand[person], cards/float64(len(modestFirst)-i))
		cards -= split[person]
	}
	return split
}

// jainIndex is 1 if all shares are equal, and 1/n if one of n has everything.
func jainIndex(shares []float64) float64 {
	var sum, squares float64
	for _, share := range shares {
		sum += share
		squares += share * share
	}
	return sum * sum / (float64(len(shares)) * squares)
}
