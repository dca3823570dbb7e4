package client

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/bare"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

var (
	//go:embed list.sh
	listScript string
	//go:embed cancel.sh
	cancelScript string
	//go:embed pause.sh
	pauseScript string
)

// Kind is the kind of the job that stands for all the tasks that wait in a spool.
const Kind = "queue"

// Manager shows each spool's waiting tasks as one pending job. Tasks that have
// started are jobs of their own kinds.
type Manager struct{}

// Kind implements hostconn.Manager.
func (Manager) Kind() string { return Kind }

// ListScript implements hostconn.Manager.
func (Manager) ListScript() (name, text string) { return "list batches", listScript }

// ReadList implements hostconn.Manager.
func (Manager) ReadList(host hostconn.Host, out []byte, err error) ([]job.Job, error) {
	if err != nil {
		return nil, err
	}
	var jobs []job.Job
	for line := range strings.SplitSeq(string(out), "\n") {
		if queue, ok := parseQueue(line, host.Owner); ok {
			jobs = append(jobs, queue)
		}
		if len(jobs) == 0 {
			continue
		}
		last := &jobs[len(jobs)-1]
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "folder":
			last.Folders = append(last.Folders, value)
		case "note":
			last.Note = value
		}
	}
	return jobs, nil
}

// parseQueue reads "spool PATH VERSION ID WAITING NAME", where NAME is JSON.
func parseQueue(line, owner string) (job.Job, bool) {
	var name spool.Name
	words := strings.SplitN(line, " ", 6)
	if len(words) < 6 || words[0] != "spool" || json.Unmarshal([]byte(words[5]), &name) != nil {
		return job.Job{}, false
	}
	path, id, waiting := words[1], words[3], strings.TrimSpace(words[4])
	return job.Job{
		ID: id, Handle: path, Name: fmt.Sprintf("%s_%s_(%s_waiting)", name.Owner, name.Batch, waiting),
		Kind: Kind, User: name.Owner, Mine: name.Owner == cmp.Or(owner, name.Login), Managed: true,
		Project: name.Project, Service: name.Batch, State: job.Pending,
	}, true
}

// Stop implements hostconn.Manager. It also ends the batch's tasks that have started since the listing.
func (Manager) Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) (failed error) {
	for _, j := range jobs {
		err := stop(ctx, host, j.Handle, grace)
		failed = cmp.Or(failed, err)
	}
	return failed
}

// Stop empties the queue, and ends the tasks that run.
func (s *Session) Stop(ctx context.Context, grace time.Duration) error {
	return stop(ctx, s.host, s.Name.Path(), grace)
}

// Pause keeps the waiting tasks from starting, until Orders.Resume. Once it has returned, no more leave the queue.
func (s *Session) Pause(ctx context.Context) error {
	_, err := s.host.Run(ctx, inSpool(s.host, s.Name.Path(), "pause", pauseScript, 2*answerTimeout))
	return err
}

// stop goes round until no runner is left, since one may be about to start its task.
func stop(ctx context.Context, host hostconn.Host, spoolPath string, grace time.Duration) error {
	// Where no worker can start, as on a host that has restarted with a full disk, the next resume records the ends.
	const mostIdleRounds = 10
	idleRounds := 0
	for deadline := time.Now().Add(grace + 2*time.Minute); time.Now().Before(deadline); {
		out, err := host.Run(ctx, inSpool(host, spoolPath, "cancel", cancelScript, 2*answerTimeout))
		if err != nil {
			return err
		}
		runs, hasWorker := strings.CutPrefix(string(out), "working\n")
		if runs == "" || idleRounds == mostIdleRounds {
			return nil
		}
		stopped, err := stopRuns(ctx, host, runs, grace)
		if err != nil {
			return err
		}
		if stopped == 0 && !hasWorker {
			idleRounds++
		}
	}
	return hint.With(errors.New("some of the batch's tasks have not ended"), "'fleet ps' shows them")
}

// stopRuns stops the jobs that run, of those in a listing of the spool's folder "running".
func stopRuns(ctx context.Context, host hostconn.Host, runs string, grace time.Duration) (stopped int, err error) {
	for _, manager := range []hostconn.Manager{bare.Manager{}, docker.Manager{}} {
		jobs, _ := hostconn.List(ctx, host, manager) // bare tasks need no Docker; what is missed is still there next round
		jobs = slices.DeleteFunc(jobs, func(j job.Job) bool { return j.State != job.Running || !strings.Contains(runs, "+"+j.ID+"\n") })
		if len(jobs) == 0 {
			continue
		}
		if err := manager.Stop(ctx, host, jobs, grace); err != nil {
			return stopped, err
		}
		stopped += len(jobs)
	}
	return stopped, nil
}

// Logs implements hostconn.Manager. Tasks that wait have printed nothing.
func (Manager) Logs(context.Context, hostconn.Host, []job.Job, hostconn.LogOptions, func(hostconn.LogLine)) error {
	return nil
}

// Attach implements hostconn.Manager.
func (Manager) Attach(context.Context, hostconn.Host, job.Job, io.Writer, io.Writer) (job.Job, error) {
	return job.Job{}, nil
}

// Remove implements hostconn.Manager. An empty queue is not listed, so there is none to remove.
func (Manager) Remove(context.Context, hostconn.Host, []job.Job) error { return nil }
