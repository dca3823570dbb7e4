//go:build linux

package supervisor

import (
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/provenance"
)

// recordTimeout is how long a disk that hangs may keep the cards of a job that has ended.
const recordTimeout = 5 * time.Second

// A recorder keeps what a job has used so far from being written over its end.
type recorder struct {
	sync.Mutex
	hasEnded bool
}

// recordUse does not wait for the disk, and does nothing while that hangs.
func (j *Job) recordUse() {
	if !j.record.TryLock() {
		return
	}
	go func() {
		defer j.record.Unlock()
		if !j.record.hasEnded {
			_ = provenance.NoteUse(j.dirs, j.spec, j.usage.result()) // the next sample tries again
		}
	}()
}

// recordEnd comes before the claim is released, so that whoever sees the job ended finds its record among its results.
func (j *Job) recordEnd() {
	end := provenance.End{Started: j.started, Use: j.usage.result()}
	if j.err == nil {
		end.Exit = new(j.exit)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		j.record.Lock()
		defer j.record.Unlock()
		j.record.hasEnded = true
		_ = provenance.NoteEnd(j.dirs, j.spec, end) // a full disk must not hide the job's end
	}()
	select {
	case <-done:
	case <-time.After(recordTimeout):
	}
}
