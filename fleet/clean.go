package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/workspace"
)

// CleanOptions say what Clean removes.
type CleanOptions struct {
	OlderThan time.Duration // only what ended or was made so long ago
	Results   bool          // also what the jobs of this project wrote
	DryRun    bool

	// AllUsers takes in the ended jobs that other people started with fleet.
	AllUsers bool
	// Confirmed, if not nil, is a dry run's result; jobs that it does not list stay, with their files.
	Confirmed []Result[Cleaned]
}

// Cleaned tells what was removed from a host. The numbers count files.
type Cleaned struct {
	Jobs                          []Job
	Uploads, Results, ResultsKept int
}

// Clean removes the user's ended jobs, dangling images and the uploaded files
// that no job uses, in all projects.
func (f *Fleet) Clean(ctx context.Context, options CleanOptions) []Result[Cleaned] {
	var before time.Time
	if options.OlderThan > 0 {
		before = time.Now().Add(-options.OlderThan)
	}
	confirmed := map[string]bool{} // jobs by their handle, and hosts that have results to remove
	for _, result := range options.Confirmed {
		confirmed[result.Host] = result.Value.Results > 0
		for _, j := range result.Value.Jobs {
			confirmed[j.Handle] = true
		}
	}
	isOld := func(j Job) bool {
		allowed := (j.Mine || options.AllUsers) && (options.Confirmed == nil || confirmed[j.Handle])
		return allowed && j.Managed && j.State.Ended() && (before.IsZero() || j.Ended.Before(before))
	}

	return each(ctx, f, func(h *host, conn job.Host) (Cleaned, error) {
		h.step("clean", "")
		projects, err := workspace.Survey(ctx, conn)
		if err != nil {
			return Cleaned{}, err
		}
		jobs, err := h.listJobs(ctx, conn)
		if err != nil {
			return Cleaned{}, err
		}
		isDue := func(j Job) bool {
			return isOld(j) && !slices.ContainsFunc(projects, func(p *workspace.Project) bool { return slices.Contains(p.Unsettled, j.ID) })
		}
		cleaned := Cleaned{Jobs: filter(jobs, isDue)}
		if !options.DryRun {
			if err := byRunner(cleaned.Jobs, func(runner job.Runner, its []Job) error { return runner.Remove(ctx, conn, its) }); err != nil {
				return Cleaned{}, err
			}
		}
		inUse := mountedBy(slices.DeleteFunc(jobs, isDue))
		for _, project := range projects {
			files, failed := project.Clean(ctx, workspace.CleanOptions{
				InUse: inUse, Before: before, DryRun: options.DryRun,
				Results: options.Results && (options.Confirmed == nil || confirmed[h.target.Name]) && project.Slug == job.Slug(f.config.Project),
			})
			cleaned.Uploads += files.Uploads
			cleaned.Results += files.Results
			cleaned.ResultsKept += files.ResultsKept
			err = cmp.Or(err, failed)
		}
		return cleaned, err
	})
}
