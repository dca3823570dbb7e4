package slurm

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed stop.sh
	stopScript string
	//go:embed remove.sh
	removeScript string
)

// Runner manages the jobs that the login has handed to Slurm through fleet.
type Runner struct{}

// Kind implements hostconn.Runner.
func (Runner) Kind() string { return Kind }

// List implements hostconn.Runner.
func (Runner) List(ctx context.Context, host hostconn.Host) ([]job.Job, error) {
	submissions, err := List(ctx, host, "", nil)
	var jobs []job.Job
	for _, s := range submissions {
		for _, t := range s.Tasks {
			if !t.Cleaned {
				jobs = append(jobs, t.Job)
			}
		}
	}
	return job.WithDistinctNames(jobs), err
}

// Stop implements hostconn.Runner. The cluster's own KillWait may cut grace short.
func (Runner) Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) error {
	wanted := map[string]bool{}
	for _, j := range jobs {
		wanted[j.Handle] = true
	}
	// A job that sbatch was still at work on gets its id later.
	cancelled := map[string]bool{}
	for began, handles := time.Now(), job.Handles(jobs); time.Since(began) < grace+2*time.Minute; handles = nil {
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(j job.Job) bool { return j.Slurm.ID == "" || cancelled[j.Slurm.ID] })
		if len(jobs)+len(handles) > 0 {
			if _, err := host.Run(ctx, script(host, sh.Script{
				Name: "scancel", Text: stopScript, Args: handles, Vars: []sh.Var{sh.Grace(grace), {Name: "ids", Value: foldIDs(jobs)}},
			})); err != nil {
				return err
			}
		}
		for _, j := range jobs {
			cancelled[j.Slurm.ID] = true
		}
		if err := clock.Sleep(ctx, min(time.Since(began)+time.Second/2, 5*time.Second)); err != nil {
			return err
		}
		submissions, err := List(ctx, host, "", nil)
		jobs = nil
		for _, s := range submissions {
			for _, t := range s.Tasks {
				if wanted[t.Handle] && t.InQueue {
					jobs = append(jobs, t.Job)
				}
			}
		}
		if err != nil || len(jobs) == 0 {
			return err
		}
	}
	return hint.With(errors.New("some of the jobs are still in Slurm's queue"), "'squeue --me' there shows why; their nodes may not answer")
}

// foldIDs returns a word for each array, since scancel asks the controller once a word.
func foldIDs(jobs []job.Job) string {
	arrays := map[string][]string{}
	for _, j := range jobs {
		array, index, _ := strings.Cut(j.Slurm.ID, "_")
		arrays[array] = append(arrays[array], index)
	}
	var words []string
	for _, array := range slices.Sorted(maps.Keys(arrays)) {
		for indexes := range slices.Chunk(arrays[array], 1000) {
			words = append(words, strings.TrimSuffix(array+"_["+strings.Join(indexes, ",")+"]", "_[]"))
		}
	}
	return strings.Join(words, " ")
}

// Remove implements hostconn.Runner. A batch still knows that its tasks have ended.
func (Runner) Remove(ctx context.Context, host hostconn.Host, jobs []job.Job) error {
	_, err := host.Run(ctx, host.Script(sh.Script{Name: "remove jobs", Text: removeScript, Args: job.Handles(jobs), Timeout: 10 * time.Minute}))
	return err
}
