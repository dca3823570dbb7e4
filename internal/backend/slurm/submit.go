package slurm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/slurmlist"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/workspace"
	"github.com/fleet/fleet/remote"
)

// submitTimeout is more than the helper allows sbatch.
const submitTimeout = 10 * time.Minute

func batchGroup(batch backend.Batch) string {
	return path.Join(workspace.Key(batch.Person, batch.Project), kind, "batch-"+job.Slug(batch.Name))
}

func runGroup(person job.Person, project, id string) string {
	return path.Join(workspace.Key(person, project), kind, "run-"+id)
}

// newSubmission fills in what an array and a single job have in common.
func (b *Backend) newSubmission(ctx context.Context, host hostconn.Host, specs []job.Spec) (submission, error) {
	first := specs[0]
	scheduling := schedulingOf(first)
	scheduling.SchedulerSettings = scheduling.Over(b.defaults)
	gresType, err := b.gresType(ctx, host, gresQuery{scheduling.Partition, first.Needs.Model})
	return submission{
		specs: specs,
		header: header{
			Scheduling: scheduling, gpus: first.Needs.GPUs, gresType: gresType, requeue: first.Retries > 0, priority: first.Priority,
		},
		record: slurmlist.Record{
			Version: slurmlist.RecordVersion, Created: time.Now(),
			Owner: first.Person.Owner, Project: first.Project, Service: first.Service, Script: first.Script, Folders: first.Folders,
		},
	}, err
}

func (b *Backend) singleSubmission(ctx context.Context, host hostconn.Host, spec job.Spec) (submission, error) {
	if err := b.Check(spec); err != nil {
		return submission{}, err
	}
	spec.Assigned.Name = cmp.Or(spec.Name, spec.NamePrefix+"_"+spec.ID[:min(len(spec.ID), 4)])
	spec = withResults(spec)
	s, err := b.newSubmission(ctx, host, []job.Spec{spec})
	if err != nil {
		return s, err
	}
	s.group = runGroup(spec.Person, spec.Project, spec.ID)
	s.record.Own = spec.ResultsIn("").Folders()
	if after := afterOf(spec); after != nil {
		s.record.After = after.ID
	}
	s.number = 1
	s.codeDir = string(spec.Dir)
	if spec.Stage != nil {
		s.ownCopy = spec.Stage.FrozenDir()
	}
	s.setup = sh.ModuleSteps("load", s.header.Modules)
	if task := spec.ShellTask(); task != nil {
		s.setup = string(task.Setup) // which has the modules
	}
	if spec.Container != nil {
		s.codeDir, s.setup = s.ownCopy, s.imageSetup()
	}
	s.header.name = spec.Assigned.Name
	if s.header.Time == "" && spec.Timeout > 0 {
		limit := spec.Timeout + time.Minute
		if spec.Retries > 0 {
			limit += spec.TimeoutGrace()
		}
		s.header.Time = limit.String() // a job that says it is short starts sooner
	}
	s.header.afterID, err = dependencyOf(ctx, host, spec)
	return s, err
}

func (b *Backend) arraySubmission(ctx context.Context, host hostconn.Host, array backend.Array) (submission, error) {
	specs := slices.Clone(array.Specs)
	for i, spec := range specs {
		specs[i] = withCheckpoint(spec, spool.CheckpointDir(array.Results, spec.Task))
	}
	s, err := b.newSubmission(ctx, host, specs)
	s.group = batchGroup(array.Batch)
	s.number = array.Number
	s.abandoned = array.Abandoned
	s.codeDir = array.CodeDir
	s.setup = string(taskOf(array.Specs[0]).Setup)
	if array.Specs[0].Container != nil {
		s.setup = s.imageSetup()
	}
	s.header.name = array.Name
	s.record.Round = array.Round
	s.record.Code = array.Code
	s.record.Results = array.Results
	if b.config().maxArray > 0 {
		s.record.IsArray = true
		s.header.arraySize = len(array.Specs)
		s.header.atOnce = array.AtOnce
	}
	return s, err
}

// Plan implements backend.Scheduler.
func (b *Backend) Plan(ctx context.Context, host hostconn.Host, spec job.Spec) (job.Job, error) {
	s, err := b.singleSubmission(ctx, host, spec)
	if err != nil {
		return job.Job{}, err
	}
	j := s.specs[0].Job()
	j.Kind = kind
	j.Scheduled = &job.Scheduled{Scheduler: title, Script: s.script()}
	return j, nil
}

// Script implements backend.Scheduler.
func (b *Backend) Script(ctx context.Context, host hostconn.Host, array backend.Array) (string, error) {
	s, err := b.arraySubmission(ctx, host, array)
	if err != nil {
		return "", err
	}
	return s.script(), nil
}

// SubmitArray implements backend.Scheduler.
func (b *Backend) SubmitArray(ctx context.Context, host hostconn.Host, array backend.Array) error {
	s, err := b.arraySubmission(ctx, host, array)
	if err != nil {
		return err
	}
	_, err = s.send(ctx, host)
	return err
}

// ExpectSubmit implements backend.Backend. Which of its scripts follows depends on the job.
func (*Backend) ExpectSubmit(hostconn.Host) {}

// Submit implements backend.Backend. Each Spec becomes a job of its own, which may have to wait once it is started.
func (b *Backend) Submit(ctx context.Context, host hostconn.Host, request backend.Request) (backend.Reservation, error) {
	r := &reservation{host: host, notify: request.Notify, warn: request.Warn}
	for _, spec := range request.Specs {
		s, err := b.singleSubmission(ctx, host, spec)
		if err != nil {
			return nil, err
		}
		r.submissions = append(r.submissions, s)
	}
	return r, nil
}

// A reservation holds nothing on the cluster: Slurm has room for every job in its queue.
type reservation struct {
	host        hostconn.Host
	submissions []submission
	notify      job.Notify
	warn        func(warnings ...string)
}

func (*reservation) IsStarting() bool              { return false }
func (*reservation) Warnings() []string            { return nil }
func (*reservation) Release(context.Context) error { return nil }

func (r *reservation) Specs() (specs []job.Spec) {
	for _, s := range r.submissions {
		specs = append(specs, s.specs[0])
	}
	return specs
}

func (r *reservation) Start(ctx context.Context, step func(string)) (starts []job.Start, failed error) {
	for _, s := range r.submissions {
		step("submit")
		id, err := s.send(ctx, r.host)
		start := job.Start{Name: s.header.name, Scheduled: &job.Scheduled{Scheduler: title, ID: id}}
		switch {
		case err == nil:
			start.Handle = path.Join(s.group, strconv.Itoa(s.number), "0")
		case errors.Is(err, backend.ErrUnsure):
			err = hint.With(err, "Slurm may have the job; see 'fleet on %s ps' before you run it again", r.host.Target().Name)
		default:
			start.Failure = err.Error()
		}
		if err == nil && !r.notify.IsZero() {
			r.warn(watchJob(ctx, r.host, s.group, r.notify)...)
		}
		starts = append(starts, start)
		failed = cmp.Or(failed, err)
	}
	return starts, failed
}

var (
	errUnsure = fmt.Errorf("sbatch %w", backend.ErrUnsure)
	queueFull = regexp.MustCompile(`(?i)MaxSubmit|GrpSubmit`)
)

// send hands s to sbatch, and returns Slurm's id. The host goes through with it even if the connection is lost.
func (s submission) send(ctx context.Context, host hostconn.Host) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, submitTimeout, &remote.TimeoutError{Script: "sbatch", After: submitTimeout})
	defer cancel()
	session, err := bootstrap.Start(ctx, host, protocol.CommandSbatch)
	if err != nil {
		return "", err
	}
	defer session.Close()
	if err := bootstrap.Send(session, s.forHelper()); err != nil {
		return "", err
	}
	reply, err := bootstrap.Receive[protocol.Submitted](ctx, session)
	output := strings.NewReplacer("sbatch: error: ", "", "sbatch: ", "", "\n", "; ").Replace(reply.Output)
	switch {
	case err != nil:
		return "", errors.Join(errUnsure, err)
	case reply.Failure != nil:
		return "", hint.With(reply.Failure, "check that the login can write to remote_dir, and that its disk is not full")
	case reply.Verdict == protocol.Accepted:
		return reply.ID, nil
	case reply.Verdict == protocol.NumberTaken:
		return "", backend.ErrTaken
	case reply.Verdict != protocol.Refused:
		return "", fmt.Errorf("%w: %s", errUnsure, output)
	case queueFull.MatchString(output) && s.record.IsArray:
		return "", fmt.Errorf("%w: %s", backend.ErrQueueFull, output)
	}
	return "", hint.With(fmt.Errorf("sbatch refuses the job: %s", output),
		"correct [slurm] or the cards asked for; --dry-run shows the script, and 'fleet availability' the partitions")
}

func (s submission) forHelper() protocol.Submission {
	record, _ := json.Marshal(s.record) // strings and a time always encode
	log := "logs/0"
	if s.record.IsArray {
		log = "logs/%a"
	}
	var jobs []job.Record
	for _, spec := range s.specs {
		jobs = append(jobs, job.RecordOf(spec))
	}
	return protocol.Submission{
		Group: s.group, Number: s.number, Abandoned: s.abandoned, Jobs: jobs,
		Record: job.Text(record), Names: job.Text(s.names()), Exports: job.Text(s.exports()),
		Script: job.Text(s.script()), Library: job.Text(s.library()),
		Log: log, Unset: s.header.overridingVariables(), Stage: s.specs[0].Stage,
	}
}
