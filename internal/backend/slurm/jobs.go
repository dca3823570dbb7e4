package slurm

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/backend"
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

// List implements backend.Backend. It has only the jobs that this login submitted with fleet.
func (*Backend) List(ctx context.Context, host hostconn.Host, _ ...string) (backend.Listing, error) {
	jobs, err := listJobs(ctx, host, func(t backend.Task) bool { return !t.Removed })
	return backend.Listing{Jobs: job.WithDistinctNames(jobs)}, err
}

func listJobs(ctx context.Context, host hostconn.Host, keep func(backend.Task) bool) ([]job.Job, error) {
	submissions, err := listSubmissions(ctx, host, "", nil)
	var jobs []job.Job
	for _, s := range submissions {
		for _, t := range s.Tasks {
			if keep(t) {
				jobs = append(jobs, t.Job)
			}
		}
	}
	return jobs, err
}

// Stop implements backend.Backend. The cluster's own KillWait may cut grace short.
func (*Backend) Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) error {
	wanted := map[string]bool{}
	for _, j := range jobs {
		wanted[j.Handle] = true
	}
	unmarked := job.Handles(jobs)
	cancelled := map[string]bool{}
	// It takes rounds, since a job that sbatch is still at work on gets its id later.
	for began := time.Now(); time.Since(began) < grace+2*time.Minute; {
		var ids []string
		for _, j := range jobs {
			if j.Scheduled != nil && j.Scheduled.ID != "" && !cancelled[j.Scheduled.ID] {
				ids = append(ids, j.Scheduled.ID)
				cancelled[j.Scheduled.ID] = true
			}
		}
		if err := cancelJobs(ctx, host, unmarked, ids, grace); err != nil {
			return err
		}
		unmarked = nil
		if err := clock.Sleep(ctx, min(time.Since(began)+time.Second/2, 5*time.Second)); err != nil {
			return err
		}
		var err error
		jobs, err = listJobs(ctx, host, func(t backend.Task) bool { return wanted[t.Handle] && t.InQueue })
		if err != nil || len(jobs) == 0 {
			return err
		}
	}
	return hint.With(errors.New("some of the jobs are still in Slurm's queue"), "'squeue --me' there shows why; their nodes may not answer")
}

// cancelJobs marks the tasks with these handles as stopped, and calls scancel for ids.
func cancelJobs(ctx context.Context, host hostconn.Host, handles, ids []string, grace time.Duration) error {
	if len(handles) == 0 && len(ids) == 0 {
		return nil
	}
	_, err := host.Run(ctx, script(host, sh.Script{
		Name: "scancel", Text: stopScript, Args: handles,
		Vars: []sh.Var{sh.Grace(grace), {Name: "ids", Value: strings.Join(foldIDs(ids), " ")}},
	}))
	return err
}

// foldIDs returns a word for each array, since scancel and scontrol ask the controller once a word.
func foldIDs(ids []string) []string {
	arrays := map[string][]string{}
	for _, id := range ids {
		array, index, _ := strings.Cut(id, "_")
		arrays[array] = append(arrays[array], index)
	}
	var words []string
	for _, array := range slices.Sorted(maps.Keys(arrays)) {
		for indexes := range slices.Chunk(arrays[array], 1000) {
			words = append(words, strings.TrimSuffix(array+"_["+strings.Join(indexes, ",")+"]", "_[]"))
		}
	}
	return words
}

// Remove implements backend.Backend. A batch still knows that its tasks have ended.
func (*Backend) Remove(ctx context.Context, host hostconn.Host, jobs []job.Job) error {
	if len(jobs) == 0 {
		return nil
	}
	_, err := host.Run(ctx, host.Script(sh.Script{Name: "remove jobs", Text: removeScript, Args: job.Handles(jobs),
		Timeout: 10 * time.Minute}))
	return err
}
