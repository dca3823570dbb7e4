package spool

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
	"github.com/fleet/fleet/internal/sh"
)

//go:embed list.sh
var listScript string

// Kind is the kind of the job that stands for all the tasks that wait in a spool.
const Kind = "queue"

// Runner shows each spool's waiting tasks as one pending job. Tasks that have
// started are jobs of their own kinds.
type Runner struct{}

// Kind implements hostconn.Runner.
func (Runner) Kind() string { return Kind }

// List implements hostconn.Runner.
func (r Runner) List(ctx context.Context, host hostconn.Host) ([]job.Job, error) {
	return hostconn.List(ctx, host, r)
}

// ListScript implements hostconn.Lister.
func (Runner) ListScript() (name, text string) { return "list batches", listScript }

// ReadList implements hostconn.Lister.
func (Runner) ReadList(host hostconn.Host, out []byte, err error) ([]job.Job, error) {
	if err != nil {
		return nil, err
	}
	var jobs []job.Job
	for line := range strings.SplitSeq(string(out), "\n") {
		var name Name
		if words := strings.SplitN(line, " ", 6); len(words) == 6 && words[0] == "spool" && json.Unmarshal([]byte(words[5]), &name) == nil {
			jobs = append(jobs, job.Job{
				ID: words[3], Handle: words[1], Name: fmt.Sprintf("%s_%s_(%s_waiting)", name.Owner, name.Batch, strings.TrimSpace(words[4])),
				Kind: Kind, User: name.Owner, Mine: name.Owner == cmp.Or(host.Owner, name.Login), Managed: true,
				Project: name.Project, Service: name.Batch, State: job.Pending,
			})
		} else if folder, ok := strings.CutPrefix(line, "folder "); ok && len(jobs) > 0 {
			jobs[len(jobs)-1].Folders = append(jobs[len(jobs)-1].Folders, folder)
		}
	}
	return jobs, nil
}

// Stop implements hostconn.Runner. It also ends the batch's tasks that have started since the listing.
func (Runner) Stop(ctx context.Context, host hostconn.Host, jobs []job.Job, grace time.Duration) (failed error) {
	for _, j := range jobs {
		failed = cmp.Or(failed, stop(ctx, host, j.Handle, grace))
	}
	return failed
}

// stop goes round until no keeper is left, since one may be about to start its task.
func stop(ctx context.Context, host hostconn.Host, spoolPath string, grace time.Duration) error {
	for deadline := time.Now().Add(grace + 2*time.Minute); time.Now().Before(deadline); {
		out, err := host.Run(ctx, host.Script(script(spoolPath, sh.Script{
			Name: "cancel", Text: `enter_spool && locked cancel_all && sleep 0.1 && ls running`,
		})))
		if err != nil || len(out) == 0 {
			return err
		}
		for _, runner := range []hostconn.Runner{bare.Runner{}, docker.Runner{}} {
			jobs, _ := runner.List(ctx, host) // bare tasks need no Docker; what is missed is still there next round
			jobs = slices.DeleteFunc(jobs, func(j job.Job) bool {
				return j.State != job.Running || !strings.Contains(string(out), "+"+j.ID+"\n")
			})
			if len(jobs) > 0 {
				if err := runner.Stop(ctx, host, jobs, grace); err != nil {
					return err
				}
			}
		}
	}
	return hint.With(errors.New("some of the batch's tasks have not ended"), "'fleet ps' shows them")
}

// Logs implements hostconn.Runner. Tasks that wait have printed nothing.
func (Runner) Logs(context.Context, hostconn.Host, []job.Job, hostconn.LogOptions, func(hostconn.LogLine)) error {
	return nil
}

// Attach implements hostconn.Runner.
func (Runner) Attach(context.Context, hostconn.Host, job.Job, io.Writer, io.Writer) error { return nil }

// Remove implements hostconn.Runner. An empty queue is not listed, so there is none to remove.
func (Runner) Remove(context.Context, hostconn.Host, []job.Job) error { return nil }
