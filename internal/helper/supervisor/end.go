//go:build linux

package supervisor

import (
	"cmp"
	"context"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// askPause is how long a runtime that cannot tell of a job's end is left alone.
const askPause = 5 * time.Second

// Await is Wait, however long the runtime takes to tell.
func (j *Job) Await(ctx context.Context) job.Exit {
	exit, err := j.Wait()
	for err != nil {
		time.Sleep(askPause)
		exit, err = j.Runtime.Wait(ctx)
	}
	return exit
}

// Describe returns the job as it is after that exit.
func (j *Job) Describe(exit job.Exit) job.Job {
	ended := exit.Ended(j.spec.Job())
	ended.Handle, ended.Name = j.Start.Handle, cmp.Or(j.Start.Name, ended.Name)
	return ended
}
