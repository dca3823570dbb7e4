package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/internal/workspace"
)

// projectFiles is what a bare job or one in an image gets of the project.
type projectFiles struct {
	files   []transfer.File // nil outside a project
	outputs []string
	dir     string // that the job starts in
	env     dotenv.JobEnv
}

func (r *run) loadProject() (project projectFiles, err error) {
	c := r.fleet.pool.Config
	if r.NoUpload {
		return project, nil
	}
	if !c.IsProject() {
		if name := r.localFileInCommand(); name != "" && r.Image == "" {
			return project, hint.Usage(fmt.Errorf("%s would not be uploaded, since this folder is not a project", name),
				"'fleet init' or 'git init' makes it one; --no-upload runs the file of that name in your home on the host")
		}
		if warn := r.fleet.pool.Options.SSH.Warn; warn != nil {
			warn("this folder is not a project, so nothing is uploaded; 'fleet init' makes it one, and --no-upload quiets this")
		}
		return project, nil
	}
	for _, output := range c.Deploy.Outputs {
		if filepath.IsLocal(output) {
			project.outputs = append(project.outputs, path.Clean(filepath.ToSlash(output)))
		}
	}
	files, err := tree.Open(c.Root, append([]string{compose.ResultsDir}, project.outputs...), nil)
	if err != nil {
		return project, err
	}
	if project.env, err = c.JobEnv(); err != nil {
		return project, err
	}
	files.MarkPrivate(project.env.Name, tree.EnvFile)
	if err := files.CheckSize(cmp.Or(r.MaxUpload, config.DefaultMaxUpload)); err != nil {
		return project, hint.Usage(err, "list what the job does not need in .fleetignore, or pass --max-upload SIZE or --no-upload")
	}
	if project.files, err = files.Select(".", ""); err != nil {
		return project, hint.Usage(err, "%s", hint.Of(err))
	}
	if dir := files.Name(r.Dir); r.Dir != "" && slices.ContainsFunc(project.files, func(f transfer.File) bool { return f.Path == dir }) {
		project.dir = dir
	}
	if r.DryRun && r.OnUpload != nil {
		r.OnUpload(files.List(project.files))
	}
	return project, nil
}

// localFileInCommand returns a word of the command that names a file from the working directory, or "".
func (r *run) localFileInCommand() string {
	words := r.Command
	if len(words) == 1 {
		words = strings.FieldsFunc(words[0], func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`;&|<>()'"`, c) })
	}
	for _, word := range words {
		if _, value, isFlag := strings.Cut(word, "="); isFlag {
			word = value
		}
		if path.IsAbs(word) || !strings.ContainsAny(word, "./") { // a plain word may name a file by chance
			continue
		}
		if info, err := os.Stat(filepath.Join(r.Dir, word)); err == nil && info.Mode().IsRegular() {
			return word
		}
	}
	return ""
}

// variables returns the values of .env on the host, with those of -e over them. The job has the project in dir.
func (r *run) variables(ctx context.Context, conn hostconn.Host, project projectFiles, dir string) ([]string, error) {
	env, err := conn.Env(ctx, project.env, dir)
	return append(env, r.Env...), err
}

// stage freezes the project on the host. Outside a project there is no stage.
func (p projectFiles) stage(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person, asLinks bool) (*workspace.Stage, func(context.Context), error) {
	if p.files == nil {
		return nil, nil, nil
	}
	h.Step("upload", "")
	stage, err := workspace.Open(ctx, conn, workspace.Key(person, h.Pool.Config.Project))
	if err != nil {
		return nil, nil, err
	}
	frozen := workspace.Frozen{Writable: slices.Clone(p.files)}
	for _, output := range p.outputs {
		frozen.Outputs = append(frozen.Outputs, stage.OutputDir(output))
		if asLinks {
			frozen.Writable = append(frozen.Writable, transfer.NewLink(output, stage.OutputDir(output)))
		} else {
			frozen.Writable = append(frozen.Writable, transfer.NewFolder(output))
		}
	}
	_, err = stage.Freeze(ctx, frozen, h.Transfer("upload"))
	return stage, func(ctx context.Context) { _ = stage.Close(ctx) }, err // the host cleans up by itself too
}

// folders returns those of the host that a job which is not in a container uses.
func (p projectFiles) folders(stage *workspace.Stage) []string {
	folders := []string{stage.FrozenDir()}
	for _, output := range p.outputs {
		folders = append(folders, stage.OutputDir(output))
	}
	return folders
}
