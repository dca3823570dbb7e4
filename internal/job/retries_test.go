package job

import "testing"

func TestWhatFollowsAnAttempt(t *testing.T) {
	for _, c := range []struct {
		exit        Exit
		retriesLeft int
		want        Next
	}{
		{Exit{}, 1, End},
		{Exit{Code: 1}, 0, End},
		{Exit{Code: 1}, 1, Retry},
		{Exit{Lost: true}, 1, Retry},
		{Exit{Outgrown: true}, 1, Retry},
		{Exit{Code: 143, Strayed: true}, 1, End},
		{Exit{Code: TimedOutCode, TimedOut: true}, 1, Retry},
		{Exit{Code: TimedOutCode, TimedOut: true, Yielded: true}, 1, Retry},
		{Exit{Code: TimedOutCode, TimedOut: true, Stopped: true}, 1, End},
		{Exit{Code: KilledCode, Stopped: true}, 1, End},
		{Exit{Yielded: true}, 0, Requeue},
		{Exit{Code: KilledCode, Yielded: true}, 1, Requeue},
		{Exit{Yielded: true, Stopped: true}, 1, End},
	} {
		if got := c.exit.Next(c.retriesLeft); got != c.want {
			t.Errorf("%+v with %d left: got %d, want %d", c.exit, c.retriesLeft, got, c.want)
		}
	}
}
