// Package results fetches what jobs wrote, and cleans up after them.
package results

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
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
	top := cmp.Or(options.To, pool.Config.ResultsDir())
	if options.To != "" && !options.DryRun {
		// Without the note, clean only asks once more than it had to.
		_ = mirror.NoteTop(pool.Config.Root, options.To)
	}
	return hosts.Each(ctx, pool, func(h *hosts.Host, conn hostconn.Host) (Fetched, error) {
		h.Step("fetch", "")
		folder, err := openMirror(h, top)
		if err != nil {
			return Fetched{}, err
		}
		fetched, err := fetchHost(ctx, h, conn, folder, options)
		if options.DryRun {
			return fetched, err
		}
		return fetched, cmp.Or(err, folder.Save())
	})
}

func openMirror(h *hosts.Host, top string) (*mirror.Folder, error) {
	return mirror.Open(top, hosts.FileName(h.Target.Name), job.Slug(h.Pool.Config.Project))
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
			mounts, err := docker.Mounts(ctx, conn, lists.Filter(jobs, isContainer))
			return slices.Concat(slices.Collect(maps.Values(mounts))...), err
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
	for _, j := range jobs {
		if !options.DryRun {
			if failed := saveLog(ctx, h, conn, j, folder); failed != nil {
				err = cmp.Or(err, failed)
				continue
			}
		}
		fetched.Logs++
	}
	return fetched, cmp.Or(err, listErr)
}

const setAsideWarning = "local files that would have been lost were renamed"

func warnOfFiles(h *hosts.Host, what string, names []string) {
	switch len(names) {
	case 0:
	case 1:
		h.Warn(what + ": " + names[0])
	default:
		h.Warn(fmt.Sprintf("%s: %s and %d more", what, slices.Min(names), len(names)-1))
	}
}

func isContainer(j job.Job) bool { return j.Kind == job.KindContainer }

func mountedBy(jobs []job.Job) []string {
	var folders []string
	for _, j := range jobs {
		folders = append(folders, j.Folders...)
	}
	return folders
}

// logsFolder lies among a host's results.
const logsFolder = "fleet-logs"

func saveLog(ctx context.Context, h *hosts.Host, conn hostconn.Host, j job.Job, folder *mirror.Folder) error {
	// A job's name changes when a newer job takes it; these do not.
	name := hosts.FileName(strings.TrimSuffix(j.Service+"_"+j.Script, "_") + "-" + j.ID + ".log")
	setAside, err := folder.Write(path.Join(logsFolder, name), func(file io.Writer) error {
		buffered := bufio.NewWriter(file)
		err := h.Backend.Logs(ctx, conn, []job.Job{j}, hostconn.LogOptions{Tail: -1}, func(line hostconn.LogLine) {
			fmt.Fprintln(buffered, line.Text)
		})
		return cmp.Or(err, buffered.Flush())
	})
	if setAside != "" {
		warnOfFiles(h, setAsideWarning, []string{setAside})
	}
	return err
}
