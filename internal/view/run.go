package view

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/launch"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/report"
)

// Ran shows where a job was started, or else why each host was passed over.
// With attached, stdout is left to the job.
func (t *Terminal) Ran(results []hosts.Result[[]job.Job], attached, dryRun bool) {
	i := t.recordRun(results, dryRun)
	if i < 0 {
		return
	}
	j := results[i].Value[0]
	if j.WillRunAs != "" {
		t.queued(results, dryRun)
		return
	}
	if j.Node != nil {
		t.ranRanks(results, j, attached, dryRun)
		return
	}
	where := fmt.Sprintf("%s %s on %s", tense(dryRun, "started", "start"), j.Name, withCards(results[i].Host, j))
	if j.Scheduled != nil && dryRun {
		t.schedulerScript(j.Scheduled.Script)
		t.Note("would submit %s on %s", j.Name, results[i].Host)
		return
	} else if j.Scheduled != nil {
		where = fmt.Sprintf("submitted %s on %s, as %s's job %s", j.Name, results[i].Host, j.Scheduled.Scheduler, j.Scheduled.ID)
	}
	if attached {
		t.Note("%s", where)
		return
	}
	t.Print("%s", where)
	if !dryRun {
		t.Note("follow it with: fleet on %s attach %s", results[i].Host, j.Name)
	}
}

// recordRun returns the index of the host that has the job, or of one where it waits. With none, or -v, it says why others do not.
func (t *Terminal) recordRun(results []hosts.Result[[]job.Job], dryRun bool) int {
	t.report.DryRun = dryRun
	t.endProgress()
	hasJob := func(r hosts.Result[[]job.Job]) bool { return len(r.Value) > 0 }
	i := slices.IndexFunc(results, func(r hosts.Result[[]job.Job]) bool { return hasJob(r) && r.Value[0].WillRunAs == "" })
	if i < 0 {
		i = slices.IndexFunc(results, hasJob)
	}
	if i < 0 || t.Verbose {
		var reasons messageGroups
		for _, result := range results {
			if result.Status == hosts.Skipped && !errors.Is(result.Err, launch.ErrOutranked) {
				reasons.add(result.Host, result.Err.Error(), "")
			}
		}
		for _, c := range reasons.list {
			t.Note("%s: %s", FoldHosts(c.hosts), c.message)
		}
	}
	record(t, results, report.NewJobs)
	if i >= 0 && results[i].Err != nil {
		return -1
	}
	return i
}

func (t *Terminal) schedulerScript(script string) {
	t.endProgress()
	if !t.JSON {
		for line := range strings.SplitSeq(script, "\n") {
			t.write(t.out, t.out.hostText(line)+"\n")
		}
	}
}

func withCards(host string, j job.Job) string {
	if len(j.GPUs) == 0 {
		return host
	}
	return host + ", GPU " + cardsCell(j).text
}

// JobEnded puts a job's last state in the JSON.
func (t *Terminal) JobEnded(host string, j job.Job) { t.report.SetJobs(host, []job.Job{j}) }

// JobOutput returns where an attached job's output goes: through as it is, like
// ssh's, or as lines of JSON. Call flush at its end.
func (t *Terminal) JobOutput(host string, j job.Job) (stdout, stderr io.Writer, flush func()) {
	t.turnOffProgress()
	if !t.JSON {
		return t.out, t.err, func() {}
	}
	show := t.LogPrinter(nil, false)
	emit := func(text string) { show(jobctl.LogLine{Host: host, Job: &j, Text: text}) }
	out, err := lines.NewWriter(emit), lines.NewWriter(emit)
	return out, err, func() { out.Flush(); err.Flush() }
}
