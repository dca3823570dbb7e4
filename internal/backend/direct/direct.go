// Package direct is the backend that runs jobs on a host's own cards, under claims.
package direct

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend"
	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/bootstrap"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lists"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/spool/client"
)

// There is one manager for each kind of job. Queues stop first, or they would refill the cards.
var managers = []hostconn.Manager{client.Manager{}, docker.Manager{}, bare.Manager{}}

// Backend implements backend.Backend.
type Backend struct{}

// Capabilities implements backend.Backend.
func (Backend) Capabilities() backend.Capabilities { return backend.Capabilities{Docker: true} }

// Check implements backend.Backend.
func (Backend) Check(spec job.Spec) error {
	if spec.Scheduling == nil || spec.Scheduling.IsZero() {
		return nil
	}
	return hint.Usage(errors.New("--partition, --time, --sbatch and --module are for a Slurm cluster, and no host is marked as one"),
		`put scheduler = "slurm" under [hosts.NAME] in fleet.toml, or leave them out`)
}

// Open implements backend.Backend.
func (Backend) Open(_ context.Context, host hostconn.Host) (hostconn.Host, error) { return host, nil }

// Probe implements backend.Backend.
func (Backend) Probe(ctx context.Context, host hostconn.Host, options gpuprobe.Options) (gpuprobe.Snapshot, error) {
	return gpuprobe.Probe(ctx, host.Conn, options)
}

// ExpectSubmit implements backend.Backend.
func (Backend) ExpectSubmit(host hostconn.Host) { bootstrap.Expect(host, protocol.CommandLaunch) }

// List implements backend.Backend. A kind of job that cannot be listed hides no other.
func (Backend) List(ctx context.Context, host hostconn.Host, kinds ...string) (all backend.Listing, failed error) {
	wanted := slices.DeleteFunc(slices.Clone(managers), func(manager hostconn.Manager) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, manager.Kind())
	})
	for _, listing := range hostconn.ListAll(ctx, host, wanted) {
		if _, isUnseen := errors.AsType[hostconn.Unseen](listing.Err); isUnseen {
			all.Unseen = append(all.Unseen, listing.Err.Error())
			continue
		}
		all.Jobs = append(all.Jobs, listing.Jobs...)
		failed = cmp.Or(failed, listing.Err)
	}
	all.Jobs = joinAttempts(all.Jobs)
	return all, failed
}

// Logs implements backend.Backend.
func (Backend) Logs(
	ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine),
) error {
	read := func(jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine)) error {
		return readLogs(ctx, host, jobs, options, emit)
	}
	var rest []job.Job
	for _, j := range jobs {
		if len(j.Earlier) == 0 && heading(j) == "" {
			rest = append(rest, j)
			continue
		}
		err := logEarlier(j, options.Tail, emit, read)
		switch {
		case err != nil:
		case !options.Follow: // now, so that its lines stay together
			err = read([]job.Job{j}, options, emit)
		case isContainer(j) || j.State.Ended():
			rest = append(rest, j)
		}
		if err != nil {
			return err
		}
	}
	return read(rest, options, emit)
}

func readLogs(ctx context.Context, host hostconn.Host, jobs []job.Job, options hostconn.LogOptions, emit func(hostconn.LogLine)) error {
	// Following one kind of job lasts as long as those jobs, so the other kinds cannot wait for it.
	var kinds errgroup.Group
	if !options.Follow {
		kinds.SetLimit(1)
	}
	for manager, its := range byKind(jobs) {
		kinds.Go(func() error { return manager.Logs(ctx, host, its, options, emit) })
	}
	return kinds.Wait()
}

// Attach implements backend.Backend.
func (Backend) Attach(ctx context.Context, host hostconn.Host, j job.Job, stdout, stderr io.Writer) (ended job.Job, err error) {
	if text := heading(j); text != "" {
		_, _ = io.WriteString(stderr, text+"\n") // the job's own output fails likewise
	}
	for manager := range byKind([]job.Job{j}) {
		ended, err = manager.Attach(ctx, host, j, stdout, stderr)
	}
	return ended, err
}

// Stop implements backend.Backend. A job with no Handle is one whose start was not heard of.
func (Backend) Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) error {
	for _, j := range jobs {
		if j.Handle == "" {
			if _, err := host.Run(ctx, host.Script(HaltScript(j, grace))); err != nil {
				return err
			}
		}
	}
	started := lists.Filter(jobs, func(j job.Job) bool { return j.Handle != "" })
	return forEachKind(started, func(manager hostconn.Manager, its []job.Job) error { return manager.Stop(ctx, host, its, grace) })
}

// HaltScript stops a job by its id, once it has started. It leaves alone one that is being stopped already, which may have more grace.
func HaltScript(j job.Job, grace time.Duration) sh.Script {
	if j.Kind == job.KindContainer {
		return docker.Halt(j.ID, grace)
	}
	return bare.Halt(j.ID, grace)
}

// HaltAnyScript is HaltScript for a job of an image, on a host whose engine is not known. Its claim tells which it has.
func HaltAnyScript(id string, grace time.Duration) sh.Script {
	const awaitStart = `claim=$claims_dir/$job_id
while claim_is_live "$claim" && ! grep -qsE '^(session|container) ' "$claim"; do sleep 0.2; done
`
	script, ofDocker := bare.Halt(id, grace), docker.Halt(id, grace)
	script.Text = awaitStart + "if grep -qs '^session ' \"$claim\"; then\n" + script.Text + "\nelse\n" + ofDocker.Text + "\nfi\n"
	script.Vars = append(script.Vars, ofDocker.Vars...)
	script.Timeout = ofDocker.Timeout
	return script
}

// Remove implements backend.Backend.
func (Backend) Remove(ctx context.Context, host hostconn.Host, jobs []job.Job) error {
	return forEachKind(job.PartsOf(jobs), func(manager hostconn.Manager, its []job.Job) error { return manager.Remove(ctx, host, its) })
}

// byKind yields the manager and the jobs of each kind among jobs.
func byKind(jobs []job.Job) iter.Seq2[hostconn.Manager, []job.Job] {
	return func(yield func(hostconn.Manager, []job.Job) bool) {
		for _, manager := range managers {
			its := slices.DeleteFunc(slices.Clone(jobs), func(j job.Job) bool { return j.Kind != manager.Kind() })
			if len(its) > 0 && !yield(manager, its) {
				return
			}
		}
	}
}

// forEachKind calls work for each kind among jobs, also after one has failed, and returns the first error.
func forEachKind(jobs []job.Job, work func(hostconn.Manager, []job.Job) error) (failed error) {
	for manager, its := range byKind(jobs) {
		err := work(manager, its)
		failed = cmp.Or(failed, err)
	}
	return failed
}
