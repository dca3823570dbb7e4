package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/slurm"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// checkCluster finds out whether the job goes to Slurm, and refuses what does not go with the answer.
func (r *run) checkCluster() (err error) {
	targets := make([]remote.Target, len(r.fleet.pool.Hosts))
	for i, h := range r.fleet.pool.Hosts {
		targets[i] = h.Target
	}
	if r.onCluster, err = r.fleet.pool.Config.IsCluster(targets); err != nil {
		return err
	}
	key, next := r.Slurm.Check()
	switch {
	case key != "":
		return hint.Usage(fmt.Errorf("the job's %s for Slurm cannot be used", key), "%s", next)
	case !r.onCluster && (r.Slurm.Partition+r.Slurm.Time != "" || len(r.Slurm.Flags)+len(r.Slurm.Modules) > 0):
		return hint.Usage(errors.New("--partition, --time, --sbatch and --module are for a Slurm cluster, and no host is marked as one"),
			`put scheduler = "slurm" under [hosts.NAME] in fleet.toml, or leave them out`)
	case !r.onCluster:
	case r.Image+r.Service != "":
		return hint.Usage(errors.New("a Slurm cluster runs no Docker for its users"), "leave out --image and --service; the command may call apptainer")
	case len(r.GPUs.Indexes) > 0 || r.GPUs.MemoryMiB > 0 || r.MasterAddr != "":
		return hint.Usage(errors.New("on a cluster, Slurm chooses cards and nodes"), "leave out --gpu-ids, --gpu-memory and --master-addr; --gpu-model and --partition narrow its choice")
	}
	return nil
}

// submit hands the job to Slurm, where it may wait.
func (r *run) submit(ctx context.Context, h *hosts.Host, conn hostconn.Host) ([]Job, error) {
	person := job.NewPerson(h.Cluster.Login, r.fleet.pool.Config.Owner)
	j := r.describe(placement{}, person)
	j.ID, j.Kind, j.Slurm = job.NewID(), slurm.Kind, new(SlurmJob)
	j.Name = cmp.Or(r.Name, plainName(person.Owner, j.Service, j.Script, j.ID[:4]))
	s, err := r.submission(ctx, conn, j, person)
	if err != nil {
		return nil, err
	} else if r.DryRun {
		j.Slurm.Script = s.Text()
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
	} else if stage != nil {
		s.Frozen, s.Folders, s.Tasks[0].Workdir = stage.FrozenDir(), project.folders(stage), project.dir
		s.Env, err = r.variables(ctx, conn, project, s.Frozen)
		if err != nil {
			return nil, err
		}
	}
	h.Step("submit", "")
	j.Handle = s.Handle(0)
	switch j.Slurm.ID, err = slurm.Submit(sending, conn, stage, s); {
	case errors.Is(err, slurm.ErrUnsure):
		j.State = JobUnknown
		return []Job{j}, hint.With(err, "Slurm may have the job; see 'fleet on %s ps' before you run it again", h.Target.Name)
	case err != nil:
		return nil, err
	}
	return []Job{j}, nil
}

func (r *run) submission(ctx context.Context, conn hostconn.Host, j Job, person job.Person) (s slurm.Submission, err error) {
	s = slurm.Submission{
		Record:    slurm.Record{Owner: j.User, Project: j.Project, Service: j.Service, Script: j.Script},
		Resources: slurm.Resources{Settings: r.Slurm.Over(r.fleet.pool.Config.Slurm), GPUs: r.GPUs.Count, Nodes: r.Nodes},
		Name:      j.Name, Group: slurm.RunGroup(workspace.Key(person, j.Project), j.ID), Number: 1, Env: r.Env,
		Tasks: []slurm.Task{{Job: j.ID, Name: j.Name, Command: r.shellText(), Timeout: r.Timeout}},
	}
	if s.Setup = bare.ModuleSteps("load", s.Modules); s.Time == "" && r.Timeout > 0 {
		s.Time = (r.Timeout + time.Minute).String() // a job that says it is short starts sooner
	}
	s.GPUType, err = slurm.GresType(ctx, conn, s.Partition, r.GPUs.Model)
	return s, err
}
