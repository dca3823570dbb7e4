package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/units"
)

// taskHost is the node of a task that a scheduler has started.
func taskHost(task batch.Task) string {
	if task.Scheduled != nil {
		return cmp.Or(task.Scheduled.Nodes, task.Host)
	}
	return task.Host
}

func taskNote(task batch.Task) string {
	var parts []string
	if task.ExitCode != nil && task.State == job.Failed {
		parts = append(parts, "exit code "+strconv.Itoa(*task.ExitCode))
	}
	if task.Attempts > 1 {
		parts = append(parts, "attempt "+strconv.Itoa(task.Attempts))
	}
	if task.Note != "" {
		parts = append(parts, task.Note)
	}
	return strings.Join(parts, ", ")
}

// BatchStarted says that the batch no longer needs this client.
func (t *Terminal) BatchStarted(name string, tasks, hosts int) {
	t.endProgress()
	if hosts > 0 { // else nothing is known to go on
		t.Note("%s: %s on %s; they go on if this command ends", name, Count(tasks, "task"), Count(hosts, "host"))
	}
}

// TaskChanged writes a line for a task's new state. Where a live table shows the others, only for its end.
func (t *Terminal) TaskChanged(task batch.Task) {
	if t.err.terminal && !task.State.Ended() {
		return
	}
	line := t.err.paint(cmp.Or(jobStyles[task.State], green), fmt.Sprintf("%-7s", task.State)) + " " + printable(task.Name)
	details := []string{taskHost(task)}
	if len(task.GPUs) > 0 {
		details[0] += " GPU " + foldNumbers(task.GPUs, 0)
	}
	if task.State.Ended() && runningTime(task.Job) != "" {
		details = append(details, runningTime(task.Job))
	}
	if note := taskNote(task); note != "" {
		details = append(details, note)
	}
	line += "  " + t.err.paint(dim, printable(strings.TrimPrefix(strings.Join(details, ", "), ", "))) + "\n"
	for _, logLine := range task.LastLines {
		line += "  " + t.err.paint(dim, "|") + " " + printable(logLine) + "\n"
	}
	t.write(t.err, line)
}

// taskTable ends each row with what last returns.
func taskTable(tasks []batch.Task, titles []string, last func(batch.Task) []cell) *table {
	tab := &table{header: append([]string{"TASK", "STATE", "HOST", "GPUS", "TIME"}, titles...), right: map[int]bool{4: true}}
	for _, task := range tasks {
		row := []cell{{task.Name, bold}, stateCell(task.Job), {text: taskHost(task)}, cardsCell(task.Job), {text: runningTime(task.Job)}}
		tab.add(append(row, last(task)...)...)
	}
	return tab
}

func liveTable(tasks []batch.Task) *table {
	return taskTable(tasks, []string{"NOTE"}, func(task batch.Task) []cell { return []cell{{text: taskNote(task)}} })
}

func statusTable(tasks []batch.Task) *table {
	return taskTable(tasks, []string{"CODE", "NOTE"}, func(task batch.Task) []cell {
		return []cell{{text: task.Code}, {text: taskNote(task)}}
	})
}

func planTable(tasks []batch.Task) *table {
	return taskTable(tasks, []string{"COMMAND"}, func(task batch.Task) []cell { return []cell{{text: task.Command}} })
}

// codeSummary names the versions of the code, and how many tasks had each if there are several.
func codeSummary(tasks []batch.Task) string {
	var versions []string
	counts := map[string]int{}
	for _, task := range tasks {
		if task.Code != "" && counts[task.Code] == 0 {
			versions = append(versions, task.Code)
		}
		counts[task.Code]++
	}
	switch len(versions) {
	case 0:
		return ""
	case 1:
		return "; code " + versions[0]
	}
	for i, version := range versions {
		versions[i] = fmt.Sprintf("%s for %s", version, Count(counts[version], "task"))
	}
	return "; mixed code: " + strings.Join(versions, ", ")
}

func summarizeStates(counts map[job.State]int) (text string, ended, all int) {
	var parts []string
	for _, state := range []job.State{
		job.Done, job.Failed, job.Stopped, job.Running, job.Pending, job.Unknown,
	} {
		all += counts[state]
		if state.Ended() {
			ended = all
		}
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no tasks"), ended, all
}

// BatchProgress redraws the live table of a terminal.
func (t *Terminal) BatchProgress(p batch.Progress) {
	if !t.err.terminal {
		return
	}
	columns, rows := t.err.size()
	var lines []string
	if shown := p.Active[:min(len(p.Active), max(rows-4, 0), 20)]; len(shown) > 0 {
		lines = strings.Split(strings.TrimSuffix(liveTable(shown).render(t.err), "\n"), "\n")
		lines = lines[:min(len(lines), max(rows-3, 0))]
	}
	summary, ended, all := summarizeStates(p.Counts)
	if p.Left > 0 {
		summary += "; about " + units.Span(p.Left+time.Second) + " left"
	}
	lines = append(lines, t.err.paint(cyan, bar(float64(ended)/float64(max(all, 1)), 20))+" "+summary)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.progress.paused || t.progress.timer != nil {
		return // a question or the hosts' steps have the screen
	}
	t.redraw(lines, columns)
}

// Batch shows how a batch stands. With listAll it lists every task, and else those that need a look.
func (t *Terminal) Batch(o *batch.Outcome, listAll, dryRun bool) {
	t.report.DryRun = dryRun
	tasks := make([]report.Task, 0, len(o.Tasks))
	counts, home := map[job.State]int{}, 0
	var listed []batch.Task
	for _, task := range o.Tasks {
		counts[task.State]++
		if t.JSON {
			tasks = append(tasks, report.NewTask(task))
		}
		if task.Results != "" {
			home++
		}
		if listAll || needsALook(task) {
			listed = append(listed, task)
		}
	}
	t.report.Tasks = &tasks
	t.report.Scripts = o.Scripts
	for _, script := range o.Scripts {
		t.schedulerScript(script)
	}
	if dryRun {
		t.printTable(planTable(listed))
	} else {
		t.printTable(statusTable(listed))
	}
	record(t, o.Hosts, func(struct{}) struct{} { return struct{}{} })
	summary, _, _ := summarizeStates(counts)
	summary = o.Name + ": " + summary
	if dryRun {
		summary += "; nothing was changed"
	} else if home > 0 {
		summary += "; results are in " + shortPath(o.Results)
	}
	t.printSummary(summary + codeSummary(o.Tasks))
}

func needsALook(task batch.Task) bool {
	switch task.State {
	case job.Failed, job.Unknown:
		return true
	case job.Done:
		return task.Note != ""
	case job.Stopped: // by its scheduler
		return task.Scheduled != nil && task.Attempts > 0 && task.Note != ""
	}
	return false
}
