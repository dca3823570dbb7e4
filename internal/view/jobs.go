package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/units"
)

// noteText tells why a job waits or has ended, after a scheduler's id and nodes if it has them.
func noteText(j job.Job) string {
	if j.Attempt > 1 {
		j.Note = strings.TrimSuffix(job.AttemptName(j.Attempt)+": "+j.Note, ": ")
	}
	if j.Scheduled == nil {
		return j.Note
	}
	text := j.Scheduled.ID
	if j.Note != "" {
		return strings.TrimSpace(text + " " + j.Note)
	} else if j.Scheduled.Nodes != "" {
		text += " on " + j.Scheduled.Nodes
	}
	return text
}

var jobStyles = map[job.State]style{
	job.Running: green, job.Pending: yellow, job.Failed: red, job.Unknown: red, job.Stopped: dim,
}

func stateCell(j job.Job) cell { return cell{string(j.State), jobStyles[j.State]} }
func cardsCell(j job.Job) cell {
	if len(j.GPUs) == 0 && len(j.GPUUUIDs) > 0 { // another login's claim has no indexes
		return cell{text: Count(len(j.GPUUUIDs), "GPU")}
	}
	if j.Link == "" {
		return cell{text: foldNumbers(j.GPUs, 0)}
	}
	return cell{text: foldNumbers(j.GPUs, 0) + " (" + j.Link + ")"}
}

// oldestFirst returns the jobs of all hosts in one order.
func oldestFirst(results []hosts.Result[[]job.Job]) []jobctl.Found {
	var (
		rows []jobctl.Found
		jobs []job.Job
	)
	for _, result := range results {
		jobs = append(jobs, result.Value...)
		for _, j := range result.Value {
			rows = append(rows, jobctl.Found{Host: result.Host, Job: j})
		}
	}
	byAge := job.OldestFirst(jobs)
	slices.SortStableFunc(rows, func(a, b jobctl.Found) int { return byAge(a.Job, b.Job) })
	return rows
}

// runningTime is empty for a job that has not started, or whose end was not recorded.
func runningTime(j job.Job) string {
	switch {
	case j.Started.IsZero():
		return ""
	case j.State == job.Running:
		return units.Span(time.Since(j.Started))
	case j.Ended.IsZero():
		return ""
	}
	return units.Span(j.Ended.Sub(j.Started))
}

func exitCell(j job.Job) cell {
	if j.ExitCode == nil {
		return cell{}
	}
	return number(*j.ExitCode)
}

// startCell gives a terminal the job's age, and a pipe the time of its start.
func (t *Terminal) startCell(j job.Job) cell {
	if t.out.terminal && !j.Started.IsZero() {
		return cell{text: units.Span(time.Since(j.Started))}
	}
	return cell{text: report.Timestamp(j.Started)}
}

func (t *Terminal) jobTable(results []hosts.Result[[]job.Job], withUser bool) *table {
	start := "STARTED"
	if t.out.terminal {
		start = "AGE"
	}
	tab := &table{header: []string{"HOST", "NAME", "STATE", "EXIT", "GPUS", start, "TIME", "ID", "PROJECT"}, right: map[int]bool{3: true}}
	if withUser {
		tab.header = append(tab.header, "USER")
	}
	jobs := oldestFirst(results)
	withRanks := slices.ContainsFunc(jobs, func(j jobctl.Found) bool { return j.Node != nil })
	if withRanks {
		tab.header = append(tab.header, "RANK")
	}
	if i := slices.IndexFunc(jobs, func(j jobctl.Found) bool { return j.Scheduled != nil }); i >= 0 {
		tab.header = append(tab.header, strings.ToUpper(jobs[i].Scheduled.Scheduler))
	} else if slices.ContainsFunc(jobs, func(j jobctl.Found) bool { return noteText(j.Job) != "" }) {
		tab.header = append(tab.header, "NOTE")
	}
	for _, hosted := range jobs {
		j := hosted.Job
		row := []cell{
			{hosted.Host, bold}, {text: j.Name}, stateCell(j), exitCell(j), cardsCell(j),
			t.startCell(j), {text: runningTime(j)}, {text: j.ShortID()}, {text: j.Project},
		}
		if withUser {
			row = append(row, cell{j.User, cyan})
		}
		if withRanks {
			row = append(row, rankCell(j))
		}
		tab.add(append(row, cell{text: noteText(j)})...)
	}
	return tab
}

// NotePendingJobs names the jobs that wait, so that their empty logs are no riddle.
func (t *Terminal) NotePendingJobs(results []hosts.Result[[]job.Job]) {
	for _, j := range WholeJobs(results) {
		if j.State == job.Pending {
			t.Note("%s", strings.TrimSuffix(j.Name+" is pending: "+j.Note, ": "))
		}
	}
}

// JobsSoFar shows a terminal the jobs of some hosts while others are silent. A pipe waits for one table in order.
func (t *Terminal) JobsSoFar(results []hosts.Result[[]job.Job], withUser bool) {
	if t.out.terminal && !t.JSON {
		t.printJobs(results, withUser)
		t.Note("waiting for the hosts that have not answered")
	}
}

// printJobs shows the jobs of the hosts that it has not been given before.
func (t *Terminal) printJobs(results []hosts.Result[[]job.Job], withUser bool) {
	t.printTable(t.jobTable(slices.DeleteFunc(slices.Clone(results), func(result hosts.Result[[]job.Job]) bool {
		_, wasShown := t.jobsShown.LoadOrStore(result.Host, true)
		return wasShown
	}), withUser))
}

// Jobs shows a list of jobs, and sums up their states.
func (t *Terminal) Jobs(results []hosts.Result[[]job.Job], withUser bool) {
	t.printJobs(results, withUser)
	record(t, results, report.NewJobs)
	t.warnOfStrandedRanks(results)
	counts := map[job.State]int{}
	for _, j := range WholeJobs(results) {
		counts[j.State]++
	}
	var parts []string
	for _, state := range job.States {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	t.printSummary(cmp.Or(strings.Join(parts, ", "), "no jobs"))
}

// RecordJobs reports on the hosts of a command that shows something other than a list.
func (t *Terminal) RecordJobs(results []hosts.Result[[]job.Job]) {
	record(t, results, report.NewJobs)
}

// Affected lists the jobs that a command is about to act on.
func (t *Terminal) Affected(results []hosts.Result[[]job.Job], withUser bool) {
	t.endProgress()
	if tab := t.jobTable(results, withUser); len(tab.rows) > 0 {
		t.write(t.err, tab.render(t.err))
	}
}

// Stopped shows the jobs after a stop. live is how many were not yet over before it.
func (t *Terminal) Stopped(results []hosts.Result[[]job.Job], live int, withUser, dryRun bool) {
	t.report.DryRun = dryRun
	t.printJobs(results, withUser)
	record(t, results, report.NewJobs)
	t.warnOfRanksLeft(results)
	left := 0
	for _, j := range WholeJobs(results) {
		if !j.State.Ended() {
			left++
		}
	}
	switch {
	case live == 0:
		t.printSummary("nothing to stop: these jobs had already ended")
	case dryRun:
		t.printSummary("would stop " + Count(live, "job"))
	default:
		t.printSummary("stopped " + Count(live-left, "job"))
	}
}
