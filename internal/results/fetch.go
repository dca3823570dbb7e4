// Package results fetches what jobs wrote, and cleans up after them.
package results

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/mirror"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workspace"
)

// FetchOptions say what Fetch brings home.
type FetchOptions struct {
	// Patterns and Script pick jobs as in a Selector. With neither, all that the
	// project's jobs wrote is fetched, also of jobs that were cleaned away.
	Patterns []string
	Script   string
	To       string // "" for the project's results folder
	DryRun   bool
}

// Fetched tells what came from one host.
type Fetched struct {
	Dir                    string // local
	Files, Unchanged, Logs int
	Bytes                  int64
}

// Fetch copies what the project's jobs wrote, and their logs, to a folder for each host.
// It replaces only local files that are as an earlier Fetch left them.
func Fetch(ctx context.Context, pool *hosts.Pool, options FetchOptions) []hosts.Result[Fetched] {
	resultsDir := cmp.Or(options.To, pool.Config.ResultsDir())
	if options.To != "" && !options.DryRun {
		// If this fails, clean only asks a needless question.
		_ = mirror.RecordDestination(pool.Config.Root, options.To)
	}
	return hosts.Each(ctx, pool, func(h *hosts.Host, conn hostconn.Host) (Fetched, error) {
		h.Step("fetch", "")
		folder, err := openMirror(h, resultsDir)
		if err != nil {
			return Fetched{}, err
		}
		fetched, err := fetchHost(ctx, h, conn, folder, options)
		if options.DryRun {
			return fetched, err
		}
		saveErr := folder.Save() // also what a failed fetch has brought
		return fetched, cmp.Or(err, saveErr)
	})
}

func openMirror(h *hosts.Host, resultsDir string) (*mirror.Folder, error) {
	return mirror.Open(resultsDir, hosts.FileName(h.Target.Name), job.Slug(h.Pool.Config.Project))
}

func fetchHost(ctx context.Context, h *hosts.Host, conn hostconn.Host, folder *mirror.Folder, options FetchOptions) (Fetched, error) {
	project := h.Pool.Config.Project
	fetched := Fetched{Dir: folder.Dir}
	if err := workspace.CheckOrigin(ctx, conn); err != nil {
		return fetched, err
	}
	projects, err := workspace.Survey(ctx, conn)
	if err != nil {
		return fetched, err
	}
	jobs, listErr := jobctl.List(ctx, h, conn)
	jobs = jobctl.Selector{Patterns: options.Patterns, Script: options.Script}.Filter(jobs, project)
	jobs = lists.Filter(jobs, func(j job.Job) bool { return j.Project == project })
	wanted := workspace.FetchOptions{
		To: folder, DryRun: options.DryRun, Progress: h.Transfer("fetch"),
		Mounts: sync.OnceValues(func() ([]transfer.Mount, error) {
			mounts, err := docker.Mounts(ctx, conn, lists.Filter(job.PartsOf(jobs), isContainer))
			ofDocker := slices.Concat(slices.Collect(maps.Values(mounts))...)
			return append(ofDocker, recordedMounts(jobs)...), err
		}),
	}
	if len(options.Patterns) > 0 || options.Script != "" {
		wanted.Folders = append([]string{}, mountedBy(jobs)...)
	}
	if i := slices.IndexFunc(projects, func(p *workspace.Project) bool { return p.Slug == job.Slug(project) }); i >= 0 {
		var got workspace.Fetched
		got, err = projects[i].Fetch(ctx, wanted)
		fetched.Files, fetched.Unchanged, fetched.Bytes = got.Files, got.Unchanged, got.Bytes
		warnOfFiles(h, "files that you have edited were left as they are", got.Edited)
		warnOfFiles(h, setAsideWarning, got.SetAside)
		warnOfFiles(h, "special files or links that lead elsewhere were not fetched", got.Skipped)
	}
	var logsErr error
	fetched.Logs = len(jobs)
	if !options.DryRun {
		logsErr = retryWithoutRemoved(ctx, h, conn, jobs, func(jobs []job.Job) (err error) {
			fetched.Logs, err = saveLogs(ctx, h, conn, jobs, folder)
			return err
		})
	}
	return fetched, cmp.Or(err, logsErr, listErr)
}

const setAsideWarning = "local files that would have been lost were renamed"

func warnOfFiles(h *hosts.Host, what string, names []string) {
	if len(names) > 0 {
		h.Warn(what + ": " + lists.JoinFirst(slices.Sorted(slices.Values(names)), 1))
	}
}

// recordedMounts returns the mounts of containers that another engine than Docker runs.
func recordedMounts(jobs []job.Job) (mounts []transfer.Mount) {
	for _, j := range jobs {
		for _, volume := range j.Volumes {
			mounts = append(mounts, transfer.Mount{OnHost: volume.Source, Inside: volume.Target})
		}
	}
	return mounts
}

func isContainer(j job.Job) bool { return j.Kind == job.KindContainer || len(j.Earlier) > 0 }

func mountedBy(jobs []job.Job) []string {
	var folders []string
	for _, j := range jobs {
		folders = append(folders, j.Folders...)
		for _, results := range lists.Filter(j.Folders, workspace.IsTaskFolder) {
			folders = append(folders, results+".work")
		}
	}
	return folders
}
