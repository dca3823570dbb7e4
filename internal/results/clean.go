package results

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/internal/records"
	"github.com/fleet/fleet/internal/workspace"
)

// CleanOptions say what Clean removes.
type CleanOptions struct {
	OlderThan time.Duration // only what ended or was made so long ago
	Results   bool          // also what the jobs of this project wrote
	DryRun    bool

	// Force removes last copies too: results and logs that were not fetched, and what containers wrote outside their mounts.
	Force bool
	// AllProjects takes in the user's other projects, but not their results. Their jobs go only with Force.
	AllProjects bool
	// AllUsers takes in all projects, and the ended jobs that other people started with fleet.
	AllUsers bool
	// Confirmed, if not nil, is a dry run's result; jobs that it does not list stay, with their files.
	Confirmed []hosts.Result[Cleaned]
}

// Cleaned tells what was removed from a host. The numbers count files.
type Cleaned struct {
	Jobs                          []job.Job
	Uploads, Results, ResultsKept int
	// Environments counts whole environments.
	Environments int

	// Unfetched names what the host has the last copy of. It has stayed, unless Force was set.
	Unfetched []string
	// LogsDir is where the logs of Jobs were saved; "" if none were.
	LogsDir string
	// OtherProjects counts the ended jobs that stayed because they are of another project.
	OtherProjects int
}

// errRanksElsewhere puts a host off until all are listed: an ended rank stays while its job runs.
var errRanksElsewhere = errors.New("the other ranks of a job are not listed yet")

// Clean removes this project's ended jobs, dangling images and the uploaded files
// that no job uses. Without Force nothing is lost: it fetches the jobs' logs first.
func Clean(ctx context.Context, pool *hosts.Pool, options CleanOptions) []hosts.Result[Cleaned] {
	c := newCleaner(pool, options)
	results := hosts.Collect(ctx, pool, func(_ int, h *hosts.Host) (Cleaned, error) {
		if err := c.unreachable[h.Target.Name]; err != nil {
			return Cleaned{}, err
		}
		conn, err := h.Connect(ctx)
		if err != nil {
			return Cleaned{}, err
		}
		return c.onHost(ctx, h, conn, false)
	})
	pool.ForEach(pool.Hosts, func(i int, h *hosts.Host) error {
		if !errors.Is(results[i].Err, errRanksElsewhere) {
			return nil
		}
		var cleaned Cleaned
		conn, err := h.Connect(ctx)
		if err == nil {
			cleaned, err = c.onHost(ctx, h, conn, true)
		}
		results[i] = hosts.ResultOf(ctx, h, cleaned, err)
		return err
	})
	return results
}

// A cleaner is one call of Clean.
type cleaner struct {
	CleanOptions
	pool   *hosts.Pool
	before time.Time // zero for any age

	confirmedJobs    map[string]bool  // by host and handle
	confirmedResults map[string]bool  // by host
	unreachable      map[string]error // the hosts that the dry run could not reach
	running          sync.Map         // the ids of jobs with a rank that has not ended
}

func newCleaner(pool *hosts.Pool, options CleanOptions) *cleaner {
	c := &cleaner{
		CleanOptions: options, pool: pool,
		confirmedJobs: map[string]bool{}, confirmedResults: map[string]bool{}, unreachable: map[string]error{},
	}
	c.AllProjects = c.AllProjects || c.AllUsers
	if options.OlderThan > 0 {
		c.before = time.Now().Add(-options.OlderThan)
	}
	for _, result := range options.Confirmed {
		if result.Status == hosts.Unreachable {
			c.unreachable[result.Host] = result.Err
		}
		c.confirmedResults[result.Host] = result.Value.Results > 0
		for _, j := range result.Value.Jobs {
			c.confirmedJobs[result.Host+" "+j.Handle] = true
		}
	}
	return c
}

// isOver reports whether j has ended long enough ago, in all its ranks.
func (c *cleaner) isOver(j job.Job) bool {
	_, goesOn := c.running.Load(j.ID)
	return !goesOn && j.Managed && j.State.Ended() && (c.before.IsZero() || j.Ended.Before(c.before))
}

func (c *cleaner) covers(h *hosts.Host, j job.Job) bool {
	switch {
	case c.Confirmed != nil && !c.confirmedJobs[h.Target.Name+" "+j.Handle]:
		return false
	case !j.Mine:
		return c.AllUsers && c.Force
	case j.Project != c.pool.Config.Project:
		return c.AllProjects && c.Force
	}
	return true
}

func (c *cleaner) onHost(ctx context.Context, h *hosts.Host, conn hostconn.Host, allListed bool) (cleaned Cleaned, err error) {
	h.Step("clean", "")
	if !c.AllProjects || c.Results {
		if err := workspace.CheckOrigin(ctx, conn); err != nil {
			return cleaned, err
		}
	}
	projects, err := workspace.Survey(ctx, conn)
	if err != nil {
		return cleaned, err
	}
	jobs, err := jobctl.List(ctx, h, conn)
	if err != nil {
		return cleaned, err
	}
	due, err := c.dueJobs(h, jobs, projects, allListed)
	if err != nil {
		return cleaned, err
	}
	if !c.AllProjects {
		isOfOtherProject := func(j job.Job) bool { return j.Mine && c.isOver(j) && j.Project != c.pool.Config.Project }
		cleaned.OtherProjects = len(lists.Filter(jobs, isOfOtherProject))
	}
	copies, err := localCopies(h)
	if err != nil {
		return cleaned, err
	}
	err = retryWithoutRemoved(ctx, h, conn, due, func(due []job.Job) error {
		cleaned.Unfetched = nil
		return c.removeJobs(ctx, h, conn, due, copies.Mirrors[0], &cleaned)
	})
	if err == nil {
		err = c.removeFiles(ctx, h, projects, mountedBy(without(jobs, cleaned.Jobs)), copies, &cleaned)
	}
	if err == nil && !c.DryRun {
		err = errors.Join(bootstrap.Clean(ctx, conn), engine.CleanImages(ctx, conn))
	}
	if !c.DryRun {
		for _, folder := range copies.Mirrors {
			saveErr := folder.Save()
			err = cmp.Or(err, saveErr)
		}
	}
	return cleaned, err
}

func (c *cleaner) dueJobs(h *hosts.Host, jobs []job.Job, projects []*workspace.Project, allListed bool) ([]job.Job, error) {
	for _, j := range jobs {
		if j.Node != nil && !j.State.Ended() {
			c.running.Store(j.ID, true)
		}
	}
	due := lists.Filter(jobs, func(j job.Job) bool {
		isUnsettled := slices.ContainsFunc(projects, func(p *workspace.Project) bool { return slices.Contains(p.Unsettled, j.ID) })
		return c.isOver(j) && c.covers(h, j) && !isUnsettled
	})
	if !allListed && slices.ContainsFunc(due, func(j job.Job) bool { return j.Node != nil }) {
		return nil, errRanksElsewhere
	}
	return due, nil
}

// localCopies returns where the host's results may have been fetched to. The first mirror is the project's own.
func localCopies(h *hosts.Host) (workspace.Copies, error) {
	config := h.Pool.Config
	copies := workspace.Copies{Batches: config.ResultsDir()}
	elsewhere := slices.DeleteFunc(mirror.Destinations(config.Root), func(dir string) bool { return dir == config.ResultsDir() })
	for _, resultsDir := range append([]string{config.ResultsDir()}, elsewhere...) {
		folder, err := openMirror(h, resultsDir)
		if err != nil {
			return copies, err
		}
		copies.Mirrors = append(copies.Mirrors, folder)
	}
	return copies, nil
}

func (c *cleaner) removeJobs(
	ctx context.Context, h *hosts.Host, conn hostconn.Host, due []job.Job, logs *mirror.Folder, cleaned *Cleaned,
) error {
	if !c.Force || c.DryRun { // a dry run tells what Force would lose
		unmounted, err := docker.UnmountedFiles(ctx, conn, due)
		if err != nil {
			return err
		}
		for _, j := range due {
			for _, name := range unmounted[j.Handle] {
				cleaned.Unfetched = append(cleaned.Unfetched, j.Name+":"+name)
			}
		}
		due = lists.Filter(due, func(j job.Job) bool { return c.Force || len(unmounted[j.Handle]) == 0 })
	}
	if c.DryRun {
		cleaned.Jobs = due
		return nil
	}
	// A task's log is among its results.
	withLogs := lists.Filter(due, func(j job.Job) bool { return !slices.ContainsFunc(j.Folders, workspace.IsTaskFolder) })
	if !c.Force && len(withLogs) > 0 {
		if _, err := saveLogs(ctx, h, conn, withLogs, logs); err != nil {
			return hint.With(err, "clean saves each job's log before it removes the job; with --yes it does not")
		}
		cleaned.LogsDir = filepath.Join(logs.Dir, logsFolder)
	}
	if err := h.Backend.Remove(ctx, conn, due); err != nil {
		return err
	}
	cleaned.Jobs = due
	return records.Remove(ctx, conn, due)
}

func (c *cleaner) removeFiles(
	ctx context.Context, h *hosts.Host, projects []*workspace.Project, inUse []string, copies workspace.Copies, cleaned *Cleaned,
) error {
	var failed error
	for _, project := range projects {
		options := workspace.CleanOptions{InUse: inUse, Before: c.before, DryRun: c.DryRun}
		if project.Slug == job.Slug(c.pool.Config.Project) {
			options.Results = c.Results && (c.Confirmed == nil || c.confirmedResults[h.Target.Name])
			options.Copies = copies
			options.Force = c.Force
		} else if !c.AllProjects {
			continue
		}
		files, err := project.Clean(ctx, options)
		cleaned.Uploads += files.Uploads
		cleaned.Environments += files.Environments
		cleaned.Results += files.Results
		cleaned.ResultsKept += files.ResultsKept
		cleaned.Unfetched = append(cleaned.Unfetched, files.Unfetched...)
		failed = cmp.Or(failed, err)
	}
	return failed
}

func without(jobs, others []job.Job) []job.Job {
	isOther := map[string]bool{}
	for _, j := range others {
		isOther[j.Handle] = true
	}
	return lists.Filter(jobs, func(j job.Job) bool { return !isOther[j.Handle] })
}
