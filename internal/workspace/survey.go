package workspace

import (
	"context"
	_ "embed"
	"path"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed survey.sh
	surveyScript string
	//go:embed tidy.sh
	tidyLibrary string
	//go:embed batches.sh
	batchLibrary string
)

// scriptTimeout is for a script that works through a project's files.
const scriptTimeout = 30 * time.Minute

// A Project is the folder of one of the person's projects on a host.
type Project struct {
	Slug string
	// Unsettled are the ids of a batch's jobs whose end is on record nowhere but in the job.
	Unsettled []string

	host     hostconn.Host
	dir      string
	versions []string // of its code, by their digests
	deploys  []*deploy
	// environments says of each, by its digest, whether it is whole.
	environments map[string]bool
}

// Survey returns the person's projects on host, each good for one Fetch or Clean.
// To know which folders jobs use, list the jobs afterwards.
func Survey(ctx context.Context, host hostconn.Host) ([]*Project, error) {
	out, err := host.Run(ctx, host.Script(sh.Script{Name: "survey", Text: batchLibrary + surveyScript}))
	if err != nil {
		return nil, err
	}
	return parseSurvey(string(out), host), nil
}

func parseSurvey(text string, host hostconn.Host) (projects []*Project) {
	var root, person string
	project := &Project{environments: map[string]bool{}} // that the lines are about
	for line := range strings.SplitSeq(text, "\n") {
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "login":
			person = job.NewPerson(value, host.Owner).Slug()
		case "root":
			root = value
		case "project":
			slug, isMine := strings.CutPrefix(value, person+"/")
			project = &Project{Slug: slug, host: host, dir: path.Join(root, value), environments: map[string]bool{}}
			if isMine {
				projects = append(projects, project)
			}
		case "unsettled":
			project.Unsettled = append(project.Unsettled, path.Base(value))
		case "version":
			project.versions = append(project.versions, path.Base(value))
		case "environment", "whole":
			project.environments[path.Base(value)] = key == "whole"
		case "deploy":
			project.deploys = append(project.deploys, newDeploy(path.Base(value)))
		default:
			if len(project.deploys) > 0 {
				project.deploys[len(project.deploys)-1].note(key, value)
			}
		}
	}
	return projects
}

func (d *deploy) note(key, value string) {
	switch key {
	case "starting":
		d.starting = true
	case "of-batch":
		d.ofBatch = true
	case "has-files":
		d.hasFiles = true
	case "code":
		d.code = value
	case "uses":
		d.environment = value
	}
}

func (p *Project) outputsDir() string         { return path.Join(p.dir, "outputs") }
func (p *Project) deploysDir() string         { return path.Join(p.dir, "deploys") }
func (p *Project) deployDir(d *deploy) string { return path.Join(p.deploysDir(), d.id) }

// listOutputs returns the lasting folders as a group of one.
func (p *Project) listOutputs(ctx context.Context) (*group, *folder) {
	outputs := &folder{name: "."}
	g := &group{project: p, dir: p.outputsDir(), folders: []*folder{outputs}}
	g.list(ctx)
	return g, outputs
}

func (p *Project) run(ctx context.Context, name, text string, args ...string) ([]byte, error) {
	return p.host.Run(ctx, p.host.Script(sh.Script{
		Name: name, Text: batchLibrary + tidyLibrary + text, Args: args, Timeout: scriptTimeout,
		Vars: []sh.Var{{Name: "project_dir", Value: p.dir}},
	}))
}

// A pathSet holds folders within a project's, and tells quickly what overlaps with them.
type pathSet struct{ members, above map[string]bool }

func (p *Project) pathSet(folders []string) pathSet {
	set := pathSet{members: map[string]bool{}, above: map[string]bool{}}
	for _, folder := range folders {
		if !strings.HasPrefix(folder, p.dir+"/") {
			continue
		}
		set.members[folder] = true
		for parent := path.Dir(folder); len(parent) > len(p.dir); parent = path.Dir(parent) {
			set.above[parent] = true
		}
	}
	return set
}

// overlaps reports whether name is one of the folders, or lies above or below one.
func (s pathSet) overlaps(name string) bool {
	if s.above[name] {
		return true
	}
	for ; name != path.Dir(name); name = path.Dir(name) {
		if s.members[name] {
			return true
		}
	}
	return false
}
