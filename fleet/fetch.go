package fleet

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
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
func (f *Fleet) Fetch(ctx context.Context, options FetchOptions) []Result[Fetched] {
	top := cmp.Or(options.To, f.config.resultsDir())
	if options.To != "" && !options.DryRun {
		// Without the note, clean only asks once more than it had to.
		_ = mirror.NoteTop(f.config.Root, options.To)
	}
	return each(ctx, f, func(h *host, conn hostconn.Host) (Fetched, error) {
		h.step("fetch", "")
		folder, err := h.openMirror(top)
		if err != nil {
			return Fetched{}, err
		}
		fetched, err := h.fetch(ctx, conn, folder, options)
		if options.DryRun {
			return fetched, err
		}
		return fetched, cmp.Or(err, folder.Save())
	})
}

func (c *Config) resultsDir() string { return filepath.Join(c.Root, compose.ResultsDir) }

func (h *host) openMirror(top string) (*mirror.Folder, error) {
	return mirror.Open(top, folderName(h.target.Name), job.Slug(h.fleet.config.Project))
}

func (h *host) fetch(ctx context.Context, conn hostconn.Host, folder *mirror.Folder, options FetchOptions) (Fetched, error) {
	f := h.fleet
	fetched := Fetched{Dir: folder.Dir}
	if err := workspace.CheckOrigin(ctx, conn); err != nil {
		return fetched, err
	}
	projects, err := workspace.Survey(ctx, conn)
	if err != nil {
		return fetched, err
	}
	jobs, listErr := h.listJobs(ctx, conn)
	jobs = filter(f.pick(jobs, Selector{Patterns: options.Patterns, Script: options.Script}), f.isOfProject)
	wanted := workspace.FetchOptions{
		To: folder, DryRun: options.DryRun, Progress: h.transfer("fetch"),
		Mounts: sync.OnceValues(func() ([]transfer.Mount, error) {
			mounts, err := docker.Mounts(ctx, conn, filter(jobs, isContainer))
			return slices.Concat(slices.Collect(maps.Values(mounts))...), err
		}),
	}
	if len(options.Patterns) > 0 || options.Script != "" {
		wanted.Folders = append([]string{}, mountedBy(jobs)...)
	}
	if i := slices.IndexFunc(projects, f.isThisProject); i >= 0 {
		var got workspace.Fetched
		got, err = projects[i].Fetch(ctx, wanted)
		fetched.Files, fetched.Unchanged, fetched.Bytes = got.Files, got.Unchanged, got.Bytes
		h.warnOfFiles("files that you have edited were left as they are", got.Edited)
		h.warnOfFiles(setAsideWarning, got.SetAside)
		h.warnOfFiles("special files or links that lead elsewhere were not fetched", got.Skipped)
	}
	for _, j := range jobs {
		if !options.DryRun {
			if failed := h.saveLog(ctx, conn, j, folder); failed != nil {
				err = cmp.Or(err, failed)
				continue
			}
		}
		fetched.Logs++
	}
	return fetched, cmp.Or(err, listErr)
}

const setAsideWarning = "local files that would have been lost were renamed"

func (h *host) warnOfFiles(what string, names []string) {
	switch len(names) {
	case 0:
	case 1:
		h.warn(what + ": " + names[0])
	default:
		h.warn(fmt.Sprintf("%s: %s and %d more", what, slices.Min(names), len(names)-1))
	}
}

func (f *Fleet) isOfProject(j Job) bool { return j.Project == f.config.Project }

func (f *Fleet) isThisProject(p *workspace.Project) bool { return p.Slug == job.Slug(f.config.Project) }

func isContainer(j Job) bool { return j.Kind == job.KindContainer }

func mountedBy(jobs []Job) []string {
	var folders []string
	for _, j := range jobs {
		folders = append(folders, j.Folders...)
	}
	return folders
}

// logsFolder lies among a host's results.
const logsFolder = "fleet-logs"

func (h *host) saveLog(ctx context.Context, conn hostconn.Host, j Job, folder *mirror.Folder) error {
	// A job's name changes when a newer job takes it; these do not.
	name := folderName(strings.TrimSuffix(j.Service+"_"+j.Script, "_") + "-" + j.ID + ".log")
	setAside, err := folder.Write(path.Join(logsFolder, name), func(file io.Writer) error {
		buffered := bufio.NewWriter(file)
		err := byRunner([]Job{j}, func(runner hostconn.Runner, its []Job) error {
			return runner.Logs(ctx, conn, its, hostconn.LogOptions{Tail: -1}, func(line hostconn.LogLine) { fmt.Fprintln(buffered, line.Text) })
		})
		return cmp.Or(err, buffered.Flush())
	})
	if setAside != "" {
		h.warnOfFiles(setAsideWarning, []string{setAside})
	}
	return err
}
