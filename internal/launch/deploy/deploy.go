// Package deploy fills free cards with a Compose service.
package deploy

import (
	"context"
	"fmt"
	"time"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/workload"
)

// watchTime is how long a container has to last to count as started.
const watchTime = time.Second

// Deployed tells what a deploy did on a host.
type Deployed struct {
	Jobs []job.Job // in a dry run, those that would start
	workload.Report
}

// Run deploys on pool's hosts. A usage error comes with no results. Otherwise
// every host has one, and the error may wrap hosts.ErrNoFreeGPU.
func Run(ctx context.Context, pool *hosts.Pool, options Options) ([]hosts.Result[Deployed], error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	policy, err := options.policy(pool.Config.Limits)
	if err != nil {
		return nil, err
	}
	service, err := loadService(pool, options)
	if err != nil {
		return nil, err
	}
	if service.Builder != nil {
		defer service.Builder.Close(ctx)
	}
	spec := job.Spec{
		Launch: job.NewID(), Project: pool.Config.Project, Service: options.Service, Script: service.Project.ScriptName(),
		Runtime: job.RuntimeCompose, Needs: options.needs(), Watch: watchTime, IsLasting: options.Script == "",
		Data: pool.Config.DataFolders(),
	}
	outcome, err := launch.Run(ctx, pool, launch.Request{
		Spec: options.Apply(spec), Workload: service, Policy: policy, Probe: options.Probe, Wait: options.Wait, DryRun: options.DryRun,
		Notify: options.Notify,
	})
	if err != nil {
		return nil, err
	}
	results := make([]hosts.Result[Deployed], len(outcome.Results))
	for i, r := range outcome.Results {
		deployed := Deployed{r.Value, *service.ReportOf(r.Host)}
		results[i] = hosts.Result[Deployed]{Host: r.Host, Status: r.Status, Err: r.Err, Warnings: r.Warnings, Value: deployed}
	}
	return results, options.explainShortage(outcome.Shortage)
}

func loadService(pool *hosts.Pool, options Options) (*workload.Service, error) {
	o := pool.Config.ComposeOptions()
	o.Service = options.Service
	o.Script = options.Script
	o.Args = options.Args
	o.Env = options.Env
	o.Files, o.NoDeps = options.Files, options.NoDeps
	o.NoCache = o.NoCache || options.NoCache
	o.Pull = options.Pull
	o.BuildSSH = options.BuildSSH
	project, err := compose.Load(o)
	if err != nil {
		return nil, err
	}
	if options.Wait {
		project.ReadNow()
	}
	if options.DryRun && options.OnUpload != nil {
		options.OnUpload(project.Files())
	}
	logf, names := pool.Options.SSH.Logf, project.CallerVariables()
	if logf != nil && len(names) > 0 {
		logf("passing on from your shell: %v", names)
	}
	service := &workload.Service{Project: project, Run: compose.Run{Bind: options.Bind, NoPorts: options.NoPort}}
	if options.Script == "" {
		service.Run.Token = options.Token
		service.Notebook = &workload.Notebook{Service: options.Service, Port: options.Port}
	}
	if options.BuildOn != "" {
		host, err := pool.Lookup(options.BuildOn)
		if err != nil {
			return nil, err
		}
		service.Builder = &workload.Builder{Host: host, Project: project, Service: options.Service}
	}
	return service, nil
}

func (o Options) explainShortage(shortage *launch.Shortage) error {
	if shortage == nil {
		return nil
	}
	if shortage.NoData {
		return hosts.ErrNoData
	}
	if !shortage.MayPass && shortage.Rule != "" {
		return hint.With(fmt.Errorf("%w: %s", hosts.ErrNoFreeGPU, shortage.Rule), "ask for less, or name other hosts")
	}
	next := "add --wait to start when cards come free; 'fleet availability' shows who holds them"
	if !shortage.MayPass {
		next = "these hosts would not have enough even if idle; ask for less, or name other hosts; 'fleet availability' shows their cards"
	}
	if o.Total > 0 {
		room := min(shortage.Room, o.Total-1)
		return hint.With(fmt.Errorf("%w: there is room for %d of the %d jobs", hosts.ErrNoFreeGPU, room, o.Total), "%s", next)
	}
	need := "a free GPU"
	if o.GPUs.Count > 1 {
		need = fmt.Sprintf("%d free GPUs", o.GPUs.Count)
	}
	if o.GPUs.Model != "" || o.GPUs.MemoryMiB > 0 || o.GPUs.Indexes != nil {
		need += " of the kind asked for"
	}
	return hint.With(fmt.Errorf("%w: no host has %s", hosts.ErrNoFreeGPU, need), "%s", next)
}
