// Package run starts one job on the best host, or its ranks on the best few.
package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/ranks"
	"github.com/fleet/fleet/internal/workload"
)

// Start launches the job, and returns without waiting for it. A usage error comes with no
// results. Otherwise every host has one, and the error may wrap hosts.ErrNoFreeGPU.
func Start(ctx context.Context, pool *hosts.Pool, options Options) ([]hosts.Result[[]job.Job], error) {
	request, err := newRequest(pool, options)
	if err != nil {
		return nil, err
	}
	var outcome launch.Outcome
	if options.After == "" {
		outcome, err = launch.Run(ctx, pool, request)
	} else {
		outcome, err = launchAfter(ctx, pool, request, options.After)
	}
	if err != nil {
		return nil, err
	}
	if outcome.RolledBack {
		err = errors.New("not every rank could start, so the job does not run")
		return outcome.Results, hint.With(err, "correct that, or leave the host out with 'excluding'")
	}
	return outcome.Results, options.explainShortage(outcome.Shortage)
}

func newRequest(pool *hosts.Pool, options Options) (launch.Request, error) {
	options.GPUs.Count = max(options.GPUs.Count, 1)
	if options.NoGPU {
		options.GPUs = gpuprobe.Request{}
	}
	request := launch.Request{
		Spec:   options.spec(pool.Config.Project),
		Policy: placement.Policy{Strategy: placement.Best, Jobs: 1, PerHost: 1, Limits: pool.Config.Limits.Load()},
		Probe:  options.Probe, Wait: options.Wait, DryRun: options.DryRun, SkipStragglers: options.SkipStragglers, Notify: options.Notify,
		WillAttach: options.WillAttach,
	}
	if options.Queue || options.After != "" {
		request.Queue = &job.Queued{CPULimit: request.Policy.Limits.CPU, MemoryLimit: request.Policy.Limits.Memory}
	}
	scheduler, err := pool.Scheduler()
	if err != nil {
		return request, err
	}
	if len(pool.Hosts) > 0 {
		if err := pool.Hosts[0].Backend.Check(request.Spec); err != nil {
			return request, err
		}
	}
	if err := options.check(); err != nil {
		return request, err
	}
	// A scheduler has limits of its own, and takes all ranks as one job.
	if scheduler == nil {
		if err := pool.Config.Limits.CheckCards(options.GPUs.Count * max(options.Nodes, 1)); err != nil {
			return request, err
		}
		if err := addRanks(&request, pool, options); err != nil {
			return request, err
		}
	}
	usesProject := options.Service != "" || !options.NoUpload && pool.Config.IsProject()
	if usesProject && options.repeats == nil { // a rerun keeps the data of its job
		request.Spec.Data = pool.Config.DataFolders()
	}
	request.Workload, err = loadWorkload(pool, options)
	return request, err
}

func addRanks(request *launch.Request, pool *hosts.Pool, options Options) error {
	if options.Nodes == 0 {
		return nil
	}
	if err := options.checkRanks(); err != nil {
		return err
	}
	if options.Nodes > len(pool.Hosts) {
		err := fmt.Errorf("--nodes %d needs as many hosts, and the set has %d", options.Nodes, len(pool.Hosts))
		return hint.Usage(err, "name more, as in: fleet on 'gpu[1-%d]' run", options.Nodes)
	}
	group, err := ranks.NewGroup(pool, request.Spec, options.MasterAddr)
	if err != nil {
		return err
	}
	request.Group = group
	request.Policy.Jobs, request.Policy.AllOrNone = options.Nodes, true
	request.Policy.NeedsFirstHost = group.NeedsFirstHost()
	return nil
}

func loadWorkload(pool *hosts.Pool, options Options) (launch.Workload, error) {
	if options.repeats != nil {
		return options.repeats.workload, nil
	}
	if !options.DryRun {
		options.OnUpload = nil
	}
	if options.Service != "" {
		return loadService(pool.Config, options)
	}
	project, err := loadProject(pool, options)
	if err != nil {
		return nil, err
	}
	scheduler, err := pool.Scheduler()
	if err != nil {
		return nil, err
	}
	modules := backend.ModulesOf(scheduler, options.Slurm)
	if options.Image != "" {
		return workload.Image{Project: project, Name: options.Image, Volumes: options.Volumes, Modules: modules, Env: options.Env}, nil
	}
	return workload.NewProcess(pool.Config, project, modules)
}

func loadService(c *config.Config, options Options) (launch.Workload, error) {
	composeOptions := c.ComposeOptions()
	composeOptions.Service = options.Service
	composeOptions.Args = argv(options.Command)
	composeOptions.Env = options.Env
	project, err := compose.Load(composeOptions)
	if err != nil {
		return nil, err
	}
	if options.Wait {
		project.ReadNow()
	}
	if options.OnUpload != nil {
		options.OnUpload(project.Files())
	}
	return &workload.Service{Project: project}, nil
}

func loadProject(pool *hosts.Pool, options Options) (none workload.Project, err error) {
	if options.NoUpload {
		return none, nil
	}
	if pool.Config.IsProject() {
		return workload.LoadProject(pool.Config, options.Dir, options.MaxUpload, options.OnUpload)
	}
	if name := localFileIn(options.Command, options.Dir); name != "" && options.Image == "" {
		return none, hint.Usage(fmt.Errorf("%s would not be uploaded, since this folder is not a project", name),
			"'fleet init' or 'git init' makes it one; --no-upload runs the file of that name in your home on the host")
	}
	if warn := pool.Options.SSH.Warn; warn != nil {
		warn("this folder is not a project, so nothing is uploaded; 'fleet init' makes it one, and --no-upload quiets this")
	}
	return none, nil
}

func (o Options) explainShortage(shortage *launch.Shortage) error {
	if shortage == nil {
		return nil
	}
	if shortage.NoData {
		return hosts.ErrNoData
	}
	if shortage.NoDocker != nil {
		return hint.With(errors.New("no host can start a container"), "%s", hint.Of(shortage.NoDocker))
	}
	if !shortage.MayPass && shortage.Rule != "" {
		return hint.With(fmt.Errorf("%w: %s", hosts.ErrNoFreeGPU, shortage.Rule), "ask for less, or name other hosts")
	}
	next := "add --wait to start when a host has room, or --queue to leave the job there"
	if shortage.IsOverloaded {
		next += "; [limits] in fleet.toml sets the highest loads"
	}
	if !shortage.MayPass {
		next = "these hosts would not do even if idle; ask for less, or for no card with --no-gpu"
	}
	lack := "no host has room for the job"
	if o.Nodes > 1 {
		lack = fmt.Sprintf("the job needs room on %d hosts at once", o.Nodes)
	}
	return hint.With(fmt.Errorf("%w: %s", hosts.ErrNoFreeGPU, lack), "%s", next)
}
