package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

// turnsFile is where the jobs of a host record themselves. All lab hosts have the client's clock.
const turnsFile = "/tmp/turns"

// A turn is the time for which one job had its cards, by its own record.
type turn struct {
	name         string // of its work
	began, ended time.Time
	cards        []string
}

func (t turn) cardSeconds() float64 { return float64(len(t.cards)) * t.ended.Sub(t.began).Seconds() }

func (b *bench) recordTurns(host *lab.Host) {
	host.Run(b, "root", "install -m 666 /dev/null "+turnsFile)
}

// turns returns those that have ended on host, the earliest start first.
func (b *bench) turns(host *lab.Host) (turns []turn) {
	text, err := os.ReadFile(host.Path(turnsFile))
	b.must(err)
	for line := range strings.Lines(string(text)) {
		var (
			name, cards  string
			began, ended float64
		)
		if _, err := fmt.Sscan(line, &name, &began, &ended, &cards); err != nil {
			b.Fatalf("a job has recorded %q: %v", line, err)
		}
		turns = append(turns, turn{name, time.UnixMicro(int64(began * 1e6)), time.UnixMicro(int64(ended * 1e6)), strings.Split(cards, ",")})
	}
	slices.SortFunc(turns, func(a, b turn) int { return a.began.Compare(b.began) })
	return turns
}

func turnsOf(name string, all []turn) []turn {
	return slices.DeleteFunc(slices.Clone(all), func(t turn) bool { return t.name != name })
}

// awaitTurns returns all turns on host, once the jobs of these works have ended. Each must have run once, alone on its cards.
func (b *bench) awaitTurns(host *lab.Host, works ...work) []turn {
	const patience = 10 * time.Minute
	began := time.Now()
	for _, w := range works {
		for len(turnsOf(w.name, b.turns(host))) < len(w.lengths) {
			if time.Since(began) > patience {
				b.Fatalf("%s has not ended on %s", w.name, host.Name)
			}
			time.Sleep(200 * time.Millisecond)
		}
	}
	all := b.turns(host)
	for _, w := range works {
		own := turnsOf(w.name, all)
		if len(own) != len(w.lengths) || slices.ContainsFunc(own, func(t turn) bool { return len(t.cards) != w.cards }) {
			b.Fatalf("%s should have %d jobs of %d cards, and had %v", w.name, len(w.lengths), w.cards, own)
		}
	}
	freeAt := map[string]time.Time{}
	for _, t := range all {
		for _, card := range t.cards {
			if t.began.Before(freeAt[card]) {
				b.Fatalf("%s got card %s of %s while another job had it", t.name, card, host.Name)
			}
			freeAt[card] = t.ended
		}
	}
	return all
}
