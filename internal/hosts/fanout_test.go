package hosts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/remote"
)

func poolOf(t *testing.T, count, parallel int) *Pool {
	t.Helper()
	var targets []remote.Target
	for n := range count {
		targets = append(targets, remote.Target{Name: fmt.Sprint("gpu", n), Host: fmt.Sprint("gpu", n)})
	}
	p := New(new(config.Config), targets, Options{Parallel: parallel})
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestEveryHostGetsItsOwnResult(t *testing.T) {
	errs := []error{errors.New("broken"), &remote.UnreachableError{Err: errors.New("lost")}, Skip(errors.New("no room")), nil}
	results := Collect(t.Context(), poolOf(t, len(errs), 1), func(i int, h *Host) (int, error) {
		h.Warn("hot", "hot")
		return i, errs[i]
	})
	for i, want := range []Status{Failed, Unreachable, Skipped, OK} {
		got := results[i]
		if got.Host != fmt.Sprint("gpu", i) || got.Status != want || got.Value != i || len(got.Warnings) != 1 {
			t.Errorf("got %+v, want %s with one warning", got, want)
		}
	}
}

func TestOnlySilentHostsGoBeyondTheLimit(t *testing.T) {
	for silent, want := range map[bool]int32{false: 2, true: 5} {
		synctest.Test(t, func(t *testing.T) {
			p := poolOf(t, 8, 2)
			p.silent = 3
			var begun atomic.Int32
			answer := make(chan struct{})
			go p.ForEach(p.Hosts, func(_ int, h *Host) error {
				return h.slot.whileDialing(func(markSilent func()) error {
					begun.Add(1)
					if silent {
						markSilent()
					}
					<-answer
					return nil
				})
			})
			synctest.Wait()
			if begun.Load() != want {
				t.Errorf("silent=%t: %d hosts have begun, want %d", silent, begun.Load(), want)
			}
			close(answer)
			synctest.Wait()
			if begun.Load() != 8 {
				t.Errorf("silent=%t: only %d hosts were worked on", silent, begun.Load())
			}
		})
	}
}

func TestASlowHostsFirstScriptWaitsForNoOtherHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slowLogin, longWork = 2 * time.Second, time.Hour
		p := poolOf(t, 3, 1)
		p.silent = 1
		began := time.Now()
		startedAfter := make([]time.Duration, len(p.Hosts))
		p.ForEach(p.Hosts, func(i int, h *Host) error {
			err := h.slot.whileStarting(func(markSilent func()) error {
				if i == 0 {
					markSilent()
					time.Sleep(slowLogin)
				}
				return nil
			})
			startedAfter[i] = time.Since(began)
			time.Sleep(longWork)
			return err
		})
		// The third host begins only when both others are done, since the limit is one.
		if want := []time.Duration{slowLogin, 0, slowLogin + longWork}; !slices.Equal(startedAfter, want) {
			t.Errorf("the scripts were read after %v, want %v", startedAfter, want)
		}
	})
}

func TestASurveyGoesOnWithoutAStragglerAndHearsItLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answered []int
		survey := NewSurvey(poolOf(t, 2, 2), func(i int, _ struct{}, _ error) { answered = append(answered, i) })
		defer survey.Close()
		survey.Ask(t.Context(), []int{0, 1}, func(_ context.Context, i int, _ *Host) (struct{}, error) {
			if i == 0 {
				time.Sleep(time.Hour)
			}
			return struct{}{}, nil
		})
		survey.Await(func() bool { return len(answered) > 0 })
		if !slices.Equal(answered, []int{1}) || !survey.HasStragglers() {
			t.Errorf("%v have answered, want only 1", answered)
		}
		survey.AwaitAll()
		if !slices.Equal(answered, []int{1, 0}) {
			t.Errorf("%v have answered, want 1 and then 0", answered)
		}
	})
}
