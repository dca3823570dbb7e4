package syncx

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAPausedTimeoutStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, stop := WithTimeout(t.Context(), 10*time.Second)
		defer stop()
		time.Sleep(4 * time.Second)
		first, second := PauseTimeout(ctx), PauseTimeout(ctx)
		first()
		time.Sleep(time.Minute)
		second()
		<-ctx.Done()
		if took := time.Since(began); took != 70*time.Second || !TimedOut(ctx) {
			t.Errorf("it ended after %s; timed out: %t", took, TimedOut(ctx))
		}
	})
}

func TestBackoffCountsTowardsATimeoutUnlessToldNotTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, pauses := range []bool{false, true} {
			ctx, stop := WithTimeout(t.Context(), time.Second)
			tries := 0
			err := Backoff{First: 10 * time.Millisecond, PausesTimeout: pauses}.Retry(ctx, func() bool {
				tries++
				return tries < 20
			})
			stop()
			if (err == nil) != pauses || (tries == 20) != pauses {
				t.Errorf("with PausesTimeout %t: %d tries, and %v", pauses, tries, err)
			}
		}
	})
}
