package view

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

func TestProgressIsNotDrawnOverAJobsOutputOrAQuestion(t *testing.T) {
	for name, c := range map[string]struct {
		before  func(*Terminal)
		isDrawn bool
	}{
		"after a table":  {(*Terminal).endProgress, true},
		"a job's output": {func(term *Terminal) { term.JobOutput("gpu1", job.Job{}) }, false},
		"an open question": {func(term *Terminal) {
			term.pauseProgress(true)
			term.endProgress()
		}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var stderr strings.Builder
			term := &Terminal{err: stream{Writer: &stderr, fd: -1, terminal: true}}
			c.before(term)
			term.Progress(hosts.Event{Host: "gpu2", Step: "connect"})
			time.Sleep(time.Second)
			term.endProgress()
			if strings.Contains(stderr.String(), "gpu2") != c.isDrawn {
				t.Errorf("%s: got %q", name, stderr.String())
			}
		})
	}
}
