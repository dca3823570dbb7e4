package workload

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/clock"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// A Service is the launch.Workload of jobs that are containers of a Compose service.
type Service struct {
	Project *compose.Project
	Run     compose.Run
	// Notebook is set if the jobs run the service's own command, and get a token and a port for it.
	Notebook *Notebook
	// Builder, if not nil, builds for all hosts.
	Builder *Builder
	// Images, if not nil, are those of an earlier deploy, which the hosts have. Nothing is built.
	Images compose.Images

	mutex   sync.Mutex
	reports map[string]*Report
}

// A Notebook is what the user has said about the port of one.
type Notebook struct {
	Service string
	Port    int // the first to try; 0 for the default
}

// A Report tells what preparing a Service did on a host.
type Report struct {
	Prepared bool // the project was uploaded, and its images are there
	Built    bool // an image was built or pulled
	Uploaded compose.Transfer

	BuiltOn      string // the host that built for it; "" if it did so itself
	BytesShipped int64
}

// ReportOf returns the report of the named host. Read it once the launch has ended.
func (w *Service) ReportOf(hostName string) *Report {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.reports == nil {
		w.reports = map[string]*Report{}
	}
	if w.reports[hostName] == nil {
		w.reports[hostName] = new(Report)
	}
	return w.reports[hostName]
}

// Expect implements launch.Workload.
func (*Service) Expect(conn hostconn.Host) { workspace.Expect(conn) }

// Prepare implements launch.Workload.
func (w *Service) Prepare(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (launch.Prepared, error) {
	return w.Open(ctx, h, conn, person)
}

// Open uploads the project, gets its images, and starts the services that the job depends on.
func (w *Service) Open(ctx context.Context, h *hosts.Host, conn hostconn.Host, person job.Person) (*PreparedService, error) {
	report := w.ReportOf(h.Target.Name)
	images := w.Images
	if w.Builder != nil {
		// Before the upload, which keeps a session for itself: a host may allow only two.
		var err error
		images, err = w.Builder.supply(ctx, h, report)
		if err != nil {
			return nil, err
		}
	}
	prepared, err := build(ctx, h, conn, w.Project, person.Login, images, report)
	if err != nil {
		return nil, err
	}
	prepared.service = w
	h.Step("start", "")
	if err := prepared.StartDependencies(ctx); err != nil {
		prepared.Close(ctx)
		return nil, err
	}
	report.Prepared = true
	return prepared, nil
}

// build uploads a project and builds it, unless it is given the images.
func build(ctx context.Context, h *hosts.Host, conn hostconn.Host, project *compose.Project, login string,
	images compose.Images, report *Report,
) (*PreparedService, error) {
	h.Step("upload", "")
	deployment, err := project.Open(ctx, conn.Conn, login)
	if err != nil {
		return nil, err
	}
	prepared := &PreparedService{Deployment: deployment, host: h, report: report}
	progress := compose.Progress{Upload: h.Transfer("upload"), Build: h.Log("build")}
	err = deployment.Upload(ctx, progress)
	if err == nil && images != nil {
		err = deployment.UseImages(ctx, images)
	}
	if err == nil {
		var built bool
		built, err = deployment.Build(ctx, progress)
		report.Built = report.Built || built
	}
	if err != nil {
		prepared.Close(ctx)
		return nil, err
	}
	return prepared, nil
}

// A PreparedService is a Service that is ready on one host.
type PreparedService struct {
	*compose.Deployment
	service *Service
	host    *hosts.Host
	report  *Report
}

// Complete implements launch.Prepared.
func (p *PreparedService) Complete(spec job.Spec) (job.Spec, error) {
	spec.Env = append(rankDefaults(spec), spec.Env...)
	run := p.service.Run
	if notebook := p.service.Notebook; notebook != nil {
		if run.Token == "" && p.Token() == "" {
			run.Token = strings.ToLower(rand.Text())
		}
		spec.Needs.Port = p.notebookPort(*notebook, spec.Needs.Port)
	}
	return p.Spec(spec, run)
}

// notebookPort returns the port that a notebook needs, given the one that it would be published on.
func (p *PreparedService) notebookPort(notebook Notebook, published *job.PortNeed) *job.PortNeed {
	switch {
	case published == nil || p.CanPublish():
		return published
	case p.OnHostNetwork():
		// A tunnel to a port that is taken would hand the token to a stranger.
		p.host.Warn(notebook.Service + " is on the host's network, so no port is published; JUPYTER_PORT names a free one")
		return &job.PortNeed{First: cmp.Or(notebook.Port, container.NotebookPort)}
	}
	return nil
}

// Close implements launch.Prepared.
func (p *PreparedService) Close(ctx context.Context) {
	ctx, cancel := clock.CleanupContext(ctx)
	defer cancel()
	p.host.Warn(p.Warnings...)
	p.report.Uploaded = p.Uploaded
	if err := p.Deployment.Close(ctx); err != nil && !remote.IsUnreachable(err) {
		p.host.Warn("the host was not seen to clean up (" + err.Error() + "); the next command does it")
	}
}
