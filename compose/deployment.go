package compose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

const closeTimeout = time.Minute

// A Deployment is a project on one host, on its way to running there.
// Call Upload, Build and StartDependencies in turn, then Spec for each job, then Close.
type Deployment struct {
	// Uploaded counts what was sent so far.
	Uploaded Transfer
	// Warnings are what the user should know of, so far.
	Warnings []string

	project *Project
	stage   *workspace.Stage
	person  job.Person
	data    job.Data // with the paths of this host

	command      string // "docker compose" or "docker-compose"
	isCompose1   bool
	document     node
	dependencies []string
	lastingNames []string // of the binds that are lasting folders
	images       Images   // set by Build, or by UseImages
	// hasForeignImages says that another host has built them.
	hasForeignImages bool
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
	d.data, err = host.LocateData(ctx, p.options.Data)
	if err != nil {
		return nil, err
	}
	d.stage, err = workspace.Open(ctx, host, workspace.Key(d.person, p.options.Name))
	if err != nil {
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
	git := d.project.git()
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
	if kept := d.project.options.Kept; kept != nil {
		return d.stage.Restore(ctx, kept.Version, frozen.Outputs)
	}
	frozen.Git = git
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

// call returns how the host's Compose is called in the stage, but for the document.
func (d *Deployment) call() job.Compose {
	p := d.project
	return job.Compose{
		Command:   strings.Fields(d.command),
		Project:   d.composeProject(),
		Dir:       job.Text(p.onHost(d.stage.SourceDir(), p.composeDir)),
		EnvFile:   p.source.composeEnvFile,
		Variables: slices.Concat(p.source.values, p.source.startVariables()),
	}
}

func (d *Deployment) callOn(document node) (call job.Compose, err error) {
	call = d.call()
	call.Document, err = encodeProject(document)
	return call, err
}

func encodeProject(document node) (string, error) {
	text, err := document.encode()
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot write the compose file: %w", err), "arguments and values must be valid UTF-8")
	}
	return text, nil
}

func (d *Deployment) render(ctx context.Context) error {
	order := protocol.Render{Project: d.call()}
	for _, file := range d.project.files {
		order.Files = append(order.Files, d.project.onHost(d.stage.SourceDir(), file))
	}
	rendered, err := d.stage.Render(ctx, order)
	switch {
	case err != nil:
		return err
	case rendered.Command == nil:
		return errNoCompose
	case rendered.Refused:
		return d.explainRefusal(string(rendered.Stderr))
	}
	d.warnOfUnsetVariables(string(rendered.Stderr))

	d.command = strings.Join(rendered.Command, " ")
	d.document, err = parseYAML(string(rendered.Document))
	if err == nil && !d.target().exists() {
		err = fmt.Errorf("it has no service %s", d.project.options.Service)
	}
	if err != nil {
		return hint.With(fmt.Errorf("cannot read what '%s config' printed: %w", d.command, err), "fleet needs Compose 1.29, or 2 and later")
	}
	restoreNewlines(d.document.Node)
	d.isCompose1 = !d.document.get("name").exists()
	// A device request needs no runtime, and many hosts have not registered this one.
	lacksRuntime := len(rendered.Runtimes) > 0 && !slices.Contains(rendered.Runtimes, "nvidia")
	if lacksRuntime && d.target().get("runtime").text() == "nvidia" {
		d.target().remove("runtime")
	}
	return nil
}
