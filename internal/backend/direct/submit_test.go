package direct

import (
	"errors"
	"io"
	"testing"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/job"
)

func TestWhatAReplyToAClaimMeans(t *testing.T) {
	accepted := protocol.Claimed{Assignments: make([]job.Assignment, 1)}
	refused := protocol.Claimed{IsStarting: true, Failure: protocol.FailureOf(errors.New("no room"))}
	for name, c := range map[string]struct {
		mayBeStarting bool
		reply         protocol.Claimed
		err           error
		want          string
	}{
		"accepted":                   {reply: accepted, want: "reserved"},
		"refused":                    {mayBeStarting: true, reply: refused, want: "not started"},
		"cut off":                    {err: io.EOF, want: "not started"},
		"cut off while it may start": {mayBeStarting: true, err: io.EOF, want: "unknown"},
		"empty":                      {want: "not started"},
		"empty while it may start":   {mayBeStarting: true, want: "unknown"},
	} {
		r := &reservation{isStarting: c.mayBeStarting}
		r.request.Specs = make([]job.Spec, 1)
		got := "reserved"
		if err := r.noteClaim(c.reply, c.err); err != nil {
			got = "not started"
		} else if r.lost != nil {
			got = "unknown"
		}
		if got != c.want || got != "not started" && len(r.Specs()) != 1 {
			t.Errorf("%s: %s with %d jobs, want %s", name, got, len(r.Specs()), c.want)
		}
	}
}
