package compose

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed compose.sh
	composeLibrary string
	//go:embed render.sh
	renderScript string
)

const closeTimeout = time.Minute

// A Deployment is a project on one host, on its way to running there.
// Call Upload, Build and StartDependencies in turn, then use Script, then Close.
type Deployment struct {
	// Uploaded counts what was sent so far.
	Uploaded Transfer
	// Warnings are what the user should know of, so far.
	Warnings []string

	project *Project
	stage   *workspace.Stage
	person  job.Person

	command      string // "docker compose" or "docker-compose"
	legacy       bool   // Compose 1
	document     node
	dependencies []string
	images       Images // set by Build, or by UseImages
	borrowed     bool
}

// A Transfer counts the files of an upload.
type Transfer struct {
	Sent, Unchanged int
	Bytes           int64
}

// Progress is told how a step is going. Either function may be nil.
type Progress struct {
	Upload func(done, total int64)
	Build  func(line string)
}

// Open makes room for the project on the host that conn leads to as login.
func (p *Project) Open(ctx context.Context, conn *remote.Conn, login string) (*Deployment, error) {
	d := &Deployment{project: p, images: Images{}, person: job.NewPerson(login, p.options.Owner)}
	host := hostconn.Host{Conn: conn, RemoteDir: p.options.RemoteDir, Owner: p.options.Owner, Origin: p.options.Origin}
	var err error
	if d.stage, err = workspace.Open(ctx, host, workspace.Key(d.person, p.options.Name)); err != nil {
		return nil, err
	}
	return d, nil
}

// Close removes the secrets, what no job uses and the project's dangling
// images. The host does the same by itself when the client dies.
func (d *Deployment) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	return d.stage.Close(ctx)
}

// Upload has the host's Compose render the project, and sends what the service mounts.
func (d *Deployment) Upload(ctx context.Context, progress Progress) error {
	if err := d.fillInHost(ctx); err != nil {
		return err
	}
	result, err := d.stage.UploadSource(ctx, d.project.laidOut(d.project.source.files), progress.Upload)
	if err != nil {
		return err
	}
	d.count(result)
	if err := d.render(ctx); err != nil {
		return err
	}
	if err := d.narrow(); err != nil {
		return err
	}
	frozen, err := d.placeMounts()
	if err != nil {
		return err
	}
	result, err = d.stage.Freeze(ctx, frozen, progress.Upload)
	d.count(result)
	return err
}

// fillInHost reads the project's source again, with this host's variables.
func (d *Deployment) fillInHost(ctx context.Context) error {
	p := *d.project
	host, err := d.stage.Host.Variables(ctx, p.source.variables.HostNames(), p.onHost(d.stage.SourceDir(), p.composeDir))
	if err != nil {
		return err
	}
	host["COMPOSE_PROJECT_NAME"] = d.composeProject()
	p.source, err = p.readSource(host, d.stage.SourceDir())
	if err != nil {
		return err
	}
	d.project = &p
	for _, warning := range p.source.warnings {
		d.warn("%s", warning)
	}
	for _, name := range slices.Sorted(maps.Keys(p.source.variables.Unset)) {
		d.warn("the compose file reads %s, which is set neither in your shell nor in .env", name)
	}
	return nil
}

func (d *Deployment) count(result transfer.UploadResult) {
	d.Uploaded.Sent += result.Sent
	d.Uploaded.Unchanged += result.Unchanged
	d.Uploaded.Bytes += result.Bytes
}

func (d *Deployment) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.Warnings, text) {
		d.Warnings = append(d.Warnings, text)
	}
}

func (d *Deployment) service(name string) node { return d.document.get("services", name) }
func (d *Deployment) target() node             { return d.service(d.project.options.Service) }

// running returns the services that are started: the target, then its dependencies.
func (d *Deployment) running() []string {
	return append([]string{d.project.options.Service}, d.dependencies...)
}

func (d *Deployment) composeProject() string {
	return cmp.Or(d.project.options.ComposeProject, strings.Replace(d.stage.Key, "/", "_", 1))
}

// script returns s with the functions of compose.sh in front, working on document.
func (d *Deployment) script(s sh.Script, document node) (sh.Script, error) {
	p := d.project
	exports := append([]string{"COMPOSE_PROFILES=" + strings.Join(p.source.profiles, ",")}, p.source.exports...)
	var rendered string
	if document.exists() {
		var err error
		if rendered, err = document.encode(); err != nil {
			return s, hint.With(fmt.Errorf("cannot write the compose file: %w", err), "arguments and values must be valid UTF-8")
		}
	}
	s.Text = composeLibrary + s.Text
	s.Vars = append(s.Vars,
		sh.Var{Name: "compose_command", Value: d.command},
		sh.Var{Name: "compose_project", Value: d.composeProject()},
		sh.Var{Name: "compose_dir", Value: p.onHost(d.stage.SourceDir(), p.composeDir)},
		sh.Var{Name: "environment", Value: "export " + sh.Quote(exports...)},
		sh.Var{Name: "source_values", Value: sh.Quote(p.source.values...)},
		sh.Var{Name: "rendered", Value: rendered},
		sh.Var{Name: "compose_env_file", Value: p.source.composeEnvFile},
		sh.Var{Name: "limit"},
	)
	return d.stage.Script(s), nil
}

func (d *Deployment) render(ctx context.Context) error {
	var args []string
	for _, file := range d.project.files {
		args = append(args, "-f", d.project.onHost(d.stage.SourceDir(), file))
	}
	script, err := d.script(sh.Script{Name: "compose config", Text: renderScript, Args: args, Timeout: 2 * time.Minute}, node{})
	if err != nil {
		return err
	}
	var stdout, stderr strings.Builder
	err = d.stage.Host.Stream(ctx, script, cappedBuilder{&stdout}, cappedBuilder{&stderr})
	if exit := new(remote.ExitError); errors.As(err, &exit) {
		return d.explainRender(exit)
	} else if err != nil {
		return err
	}
	d.warnOfUnsetVariables(stderr.String())

	parts := append(strings.SplitN(stdout.String(), "\n", 3), "", "")
	d.command = parts[0]
	if d.document, err = parseYAML(parts[2]); err == nil && !d.target().exists() {
		err = fmt.Errorf("it has no service %s", d.project.options.Service)
	}
	if err != nil {
		return hint.With(fmt.Errorf("cannot read what '%s config' printed: %w", d.command, err), "fleet needs Compose 1.29, or 2 and later")
	}
	restoreNewlines(d.document.Node)
	d.legacy = !d.document.get("name").exists()
	// A device request needs no runtime, and many hosts have not registered this one.
	if runtimes := strings.Fields(parts[1]); len(runtimes) > 0 && !slices.Contains(runtimes, "nvidia") && d.target().get("runtime").text() == "nvidia" {
		d.target().remove("runtime")
	}
	return nil
}

type cappedBuilder struct{ *strings.Builder }

func (l cappedBuilder) Write(p []byte) (int, error) {
	if l.Len()+len(p) > 16<<20 {
		return 0, errors.New("the rendered project is larger than 16 MiB")
	}
	return l.Builder.Write(p)
}
