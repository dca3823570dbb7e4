package straggler

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAwait(t *testing.T) {
	const second, never = time.Second, time.Hour
	for name, c := range map[string]struct {
		answers     []time.Duration
		need        int
		holdUntil   time.Duration
		wantPending int
		wantTime    time.Duration
	}{
		"all answer":                       {[]time.Duration{0, second / 2}, 1, 0, 0, second / 2},
		"one hangs":                        {[]time.Duration{0, never}, 1, 0, 1, second},
		"a slow link earns a longer grace": {[]time.Duration{3 * second, 6 * second, never}, 1, 0, 1, 7 * second},
		"the straggler is needed":          {[]time.Duration{0, 9 * second}, 2, 0, 0, 9 * second},
		"answers keep coming":              {[]time.Duration{0, second * 3 / 4, second * 6 / 4, never}, 1, 0, 1, second * 10 / 4},
		"the user is at a prompt":          {[]time.Duration{0, second * 25 / 4}, 1, second * 22 / 4, 0, second * 25 / 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, answers, taken := time.Now(), make(chan struct{}, len(c.answers)), 0
				for _, after := range c.answers {
					defer time.AfterFunc(after, func() { answers <- struct{}{} }).Stop()
				}
				pending := Await(answers, len(c.answers), func(struct{}) { taken++ }, Policy{
					Enough: func() bool { return taken >= c.need },
					Grace:  second,
					Hold:   func() bool { return time.Since(began) < c.holdUntil },
				})
				if took := time.Since(began); pending != c.wantPending || took != c.wantTime {
					t.Errorf("%d pending after %s, want %d after %s", pending, took, c.wantPending, c.wantTime)
				}
			})
		})
	}
}
