// Package workload brings a host what a job needs before its cards are claimed: the project's files for
// a process, those and an image for a container, or a built Compose service.
package workload

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/dotenv"
	"github.com/fleet/fleet/internal/gitstate"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/internal/workspace"
)

// A Project is what a bare job, or one in an image, gets of the user's folder. The zero value has nothing.
type Project struct {
	files   []transfer.File
	outputs []string
	data    job.Data
	dir     string // that the job starts in
	env     dotenv.JobEnv
	git     *gitstate.Reading
}

// OpenProject returns the files that jobs get of the configured project.
func OpenProject(c *config.Config) (*tree.Tree, error) {
	files, err := tree.Open(c.Root, append([]string{compose.ResultsDir}, localOutputs(c)...), nil)
	if err != nil {
		return nil, err
	}
	files.MarkData(c.DataFolders().Names())
	envFile, err := compose.FindEnvFile(c.ComposeOptions())
	files.MarkPrivate(envFile, tree.EnvFile)
	return files, err
}

func localOutputs(c *config.Config) (outputs []string) {
	for _, output := range c.Deploy.Outputs {
		if filepath.IsLocal(output) {
			outputs = append(outputs, path.Clean(filepath.ToSlash(output)))
		}
	}
	return outputs
}

// LoadProject selects the files of the configured project. The job starts in the local folder dir, if that is among them.
func LoadProject(c *config.Config, dir string, maxUpload int64, onList func(tree.Listing)) (project Project, err error) {
	files, err := OpenProject(c)
	if err != nil {
		return project, err
	}
	project.outputs = localOutputs(c)
	project.env, err = c.JobEnv()
	if err != nil {
		return project, err
	}
	const ifTooLarge = "list what the job does not need in .fleetignore, or pass --max-upload SIZE or --no-upload"
	project.files, err = files.SelectAll(cmp.Or(maxUpload, config.DefaultMaxUpload), ifTooLarge)
	if err != nil {
		return project, err
	}
	project.data = c.DataFolders()
	selected := project.files
	project.git = gitstate.Start(files, func() tree.Listing { return files.List(selected) })
	name := files.Name(dir)
	if dir != "" && slices.ContainsFunc(project.files, func(f transfer.File) bool { return f.Path == name }) {
		project.dir = name
	}
	if onList != nil {
		onList(files.List(project.files))
	}
	return project, nil
}

// An upload is a Project on a host. Outside a project it has no stage.
type upload struct {
	stage *workspace.Stage
	env   []string // the values of .env there
}

func (p Project) expect(conn hostconn.Host) {
	if p.files != nil {
		workspace.Expect(conn)
	}
}

// upload freezes the project on the host, for a job of that kind.
func (p Project) upload(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person, kind string) (upload, error) {
	if p.files == nil {
		return upload{}, nil
	}
	h.Step("upload", "")
	data, err := conn.LocateData(ctx, p.data)
	if err != nil {
		return upload{}, err
	}
	code := workspace.Code{Files: slices.Concat(p.files, workspace.DataEntries(data, kind)), Outputs: p.outputs, Kind: kind, Git: p.git}
	stage, err := workspace.OpenFrozen(ctx, conn, workspace.Key(person, h.Pool.Config.Project), code, h.Transfer("upload"))
	return upload{stage: stage}, err
}

// Close implements launch.Prepared. It does not wait, since no secret is among a project's files.
func (u upload) Close(context.Context) {
	if u.stage != nil {
		u.stage.Leave()
	}
}

// Redact implements launch.Prepared.
func (u upload) Redact(output string) string { return docker.RedactEnv(output, u.env) }

// rankDefaults returns the variables of a rank that the user's own go over.
func rankDefaults(spec job.Spec) []string {
	if spec.Node == nil {
		return nil
	}
	return []string{"PET_NPROC_PER_NODE=" + strconv.Itoa(max(spec.Needs.GPUs, 1))}
}
