//go:build linux

package supervisor

import (
	"time"

	"github.com/fleet/fleet/internal/helper/provenance"
)

// recordTimeout is how long a disk that hangs may keep the cards of a job that has ended.
const recordTimeout = 5 * time.Second

// recordEnd comes before the claim is released, so that whoever sees the job ended finds its record among its results.
func (j *Job) recordEnd() {
	end := provenance.End{Started: j.started}
	if j.err == nil {
		end.Exit = new(j.exit)
	}
	end.PeakMemoryMiB, end.Utilization = j.usage.result()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = provenance.NoteEnd(j.dirs, j.spec, end) // a full disk must not hide the job's end
	}()
	select {
	case <-done:
	case <-time.After(recordTimeout):
	}
}
