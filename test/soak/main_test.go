//go:build linux

// Package soak_test has two logins use four hosts at random while things break, and checks fleet's promises after each step.
package soak_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
)

var (
	seedFlag  = flag.Uint64("seed", 1, "chooses the soak's steps; 0 for a new seed")
	stepsFlag = flag.Int("steps", 20, "how many steps the soak takes")
	keepGoing = flag.Bool("keep-going", false, "go on after a broken promise, to find more in one run")
)

func TestMain(m *testing.M) { lab.Main(m) }

// The seed fixes the steps. What a fault interrupts also depends on the machine's pace.
func TestSoak(t *testing.T) {
	seed := *seedFlag
	for seed == 0 {
		seed = rand.Uint64N(1_000_000)
	}
	t.Log("seed", seed)
	w := newWorld(t)
	var taken []string
	defer func() {
		if t.Failed() {
			t.Logf("the steps so far:\n%s\nto take them again: make soak SEED=%d STEPS=%d", strings.Join(taken, "\n"), seed, len(taken))
		}
	}()
	began := time.Now()
	for _, s := range plan(seed, *stepsFlag) {
		taken = append(taken, s.String())
		if testing.Verbose() {
			fmt.Printf("%4.0fs %s\n", time.Since(began).Seconds(), s)
		}
		w.take(s)
		w.checkPromises(s)
	}
	w.windDown()
	t.Log(w.summary())
}
