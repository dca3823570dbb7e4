package fleet

import (
	"context"
	"path"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

// checkBackends finds out whether the job goes to a scheduler, and refuses what its backend cannot run.
func (r *run) checkBackends() (err error) {
	r.scheduler, err = r.fleet.pool.Scheduler()
	if err != nil || len(r.fleet.pool.Hosts) == 0 {
		return err
	}
	return r.fleet.pool.Hosts[0].Backend.Check(r.spec(job.Person{}))
}

func (r *run) spec(person job.Person) job.Spec {
	spec := job.Spec{
		Version: job.SpecVersion, ID: job.NewID(), Name: r.Name, NamePrefix: plainName(person.Owner, r.service(), r.program()),
		Person: person, Project: r.fleet.pool.Config.Project, Service: r.service(), Script: r.program(),
		Runtime: job.RuntimeProcess, Command: r.Command, Env: r.Env, Timeout: r.Timeout,
		Needs:      job.Needs{GPUs: r.GPUs.Count, Model: r.GPUs.Model, MemoryMiB: r.GPUs.MemoryMiB, Indexes: r.GPUs.Indexes},
		Scheduling: &job.Scheduling{SchedulerSettings: r.Slurm, Nodes: r.Nodes, MasterAddr: r.MasterAddr},
	}
	if r.Image+r.Service != "" {
		spec.Runtime = job.RuntimeDocker
	}
	return spec
}

// submit hands the job to the scheduler, where it may wait.
func (r *run) submit(ctx context.Context, h *hosts.Host, conn hostconn.Host) ([]Job, error) {
	person := job.NewPerson(r.scheduler.Cluster().Login, r.fleet.pool.Config.Owner)
	spec := r.spec(person)
	j, err := r.scheduler.Plan(ctx, conn, spec)
	if err != nil {
		return nil, err
	}
	if r.DryRun {
		return []Job{j}, nil
	}
	project := r.workload.(bareWorkload).project
	stage, closeStage, err := project.stage(ctx, h, conn, person, true)
	sending, cancel := hosts.CleanupContext(ctx)
	defer cancel()
	if closeStage != nil {
		defer closeStage(sending)
	}
	if err != nil {
		return nil, err
	}
	if stage != nil {
		spec.Stage = stage.Spec("")
		spec.Dir = job.Text(path.Join(stage.FrozenDir(), project.dir))
		spec.Folders = project.folders(stage)
		spec.Env, err = r.variables(ctx, conn, project, stage.FrozenDir())
		if err != nil {
			return nil, err
		}
	}
	reservation, err := r.scheduler.Submit(ctx, conn, backend.Request{Specs: []job.Spec{spec}})
	if err != nil {
		return nil, err
	}
	starts, err := reservation.Start(sending, func(step string) { h.Step(step, "") })
	if starts[0].Failure != "" {
		return nil, err
	}
	j.Handle, j.Scheduled = starts[0].Handle, starts[0].Scheduled
	if j.Handle == "" {
		j.State = JobUnknown
	}
	return []Job{j}, err
}
