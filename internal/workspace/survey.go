package workspace

import (
	"context"
	_ "embed"
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
)

var (
	//go:embed survey.sh
	surveyScript string
	//go:embed tidy.sh
	tidyLibrary string
	//go:embed batches.sh
	batchLibrary string
)

// A Project is the folder of one of the person's projects on a host.
type Project struct {
	Slug string
	// Unsettled are the ids of a batch's jobs whose end is on record nowhere but in the job.
	Unsettled []string

	host    hostconn.Host
	dir     string
	deploys []deploy
	opened  map[string]string // for each folder that is open for reading, the host's list of what was changed
}

type deploy struct {
	dir      string
	starting bool // its jobs may not exist yet
}

// Survey returns the person's projects on host. To know which folders jobs use,
// list the jobs afterwards.
func Survey(ctx context.Context, host hostconn.Host) ([]*Project, error) {
	out, err := host.Run(ctx, host.Script(sh.Script{Name: "survey", Text: batchLibrary + surveyScript}))
	if err != nil {
		return nil, err
	}
	var (
		projects     []*Project
		root, person string
	)
	for line := range strings.SplitSeq(string(out), "\n") {
		key, value, _ := strings.Cut(line, " ")
		slug, mine := strings.CutPrefix(value, person+"/")
		switch {
		case key == "login":
			person = job.NewPerson(value, host.Owner).Slug()
		case key == "root":
			root = value
		case key == "project" && mine:
			projects = append(projects, &Project{Slug: slug, host: host, dir: path.Join(root, value)})
		case key == "unsettled" && mine && len(projects) > 0:
			last := projects[len(projects)-1]
			last.Unsettled = append(last.Unsettled, path.Base(value))
		case mine && len(projects) > 0:
			last := projects[len(projects)-1]
			last.deploys = append(last.deploys, deploy{path.Join(root, value), key == "starting"})
		}
	}
	return projects, nil
}

func (p *Project) outputsDir() string { return path.Join(p.dir, "outputs") }

func (p *Project) run(ctx context.Context, name, text string, args ...string) ([]byte, error) {
	return p.host.Run(ctx, p.host.Script(sh.Script{
		Name: name, Text: batchLibrary + tidyLibrary + text, Args: args, Timeout: 30 * time.Minute,
		Vars: []sh.Var{{Name: "project_dir", Value: p.dir}},
	}))
}

// splitWritten splits a deploy's files into those that a job wrote and those that can
// be had again. In doubt, a file is the job's.
func (p *Project) splitWritten(ctx context.Context, d deploy) (written, disposable []transfer.Entry, err error) {
	text, err := p.run(ctx, "manifest", `cat "$1/manifest" 2>/dev/null || :`, d.dir)
	if err != nil {
		return nil, nil, err
	}
	uploaded := map[stamp]bool{}
	if record := new(manifest); json.Unmarshal(text, record) == nil && record.Version == manifestVersion {
		for _, file := range record.Files {
			uploaded[file] = true
		}
	}
	entries, err := p.list(ctx, path.Join(d.dir, "files"))
	for _, entry := range entries {
		isBytecode := path.Base(path.Dir(entry.Path)) == "__pycache__" && path.Ext(entry.Path) == ".pyc"
		switch {
		case entry.Mode.IsDir():
		case uploaded[stampOf(entry)] || isBytecode:
			disposable = append(disposable, entry)
		default:
			written = append(written, entry)
		}
	}
	return written, disposable, err
}

// overlaps reports whether one of folders is name, or lies above or below it,
// within the project's folder.
func (p *Project) overlaps(folders []string, name string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return strings.HasPrefix(folder, p.dir+"/") && (strings.HasPrefix(name+"/", folder+"/") || strings.HasPrefix(folder, name+"/"))
	})
}

const manifestVersion = 1

type manifest struct {
	Version int     `json:"version"`
	Files   []stamp `json:"files"`
}

type stamp struct {
	Path     string `json:"path"`
	Link     bool   `json:"link,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"`
}

func stampOf(entry transfer.Entry) stamp {
	if entry.Mode&fs.ModeSymlink != 0 {
		return stamp{Path: entry.Path, Link: true}
	}
	return stamp{Path: entry.Path, Size: entry.Size, Modified: entry.ModTime.Unix()}
}
