package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/units"
)

var priorityStyles = map[job.Priority]style{job.Low: dim, job.High: yellow}

// Queue shows each host's tickets in their order.
func (t *Terminal) Queue(results []hosts.Result[[]placement.Standing]) {
	since := "SINCE"
	if t.out.terminal {
		since = "AGE"
	}
	tab := table{
		header: []string{"HOST", "#", "NAME", "USER", "PRIORITY", "GPUS", "JOBS", since, "REASON"},
		right:  map[int]bool{1: true, 5: true, 6: true},
	}
	hostsWithTickets := 0
	tickets := map[string]bool{}
	for _, result := range results {
		hostsWithTickets += min(len(result.Value), 1)
		for i, ticket := range result.Value {
			tickets[ticket.ID] = true
			age := report.Timestamp(ticket.Since)
			if t.out.terminal {
				age = units.Span(max(time.Since(ticket.Since), 0))
			}
			tab.add(cell{result.Host, bold}, number(i+1), cell{text: ticket.Name}, cell{ticket.User, cyan},
				cell{ticket.Priority.String(), priorityStyles[ticket.Priority]}, cell{text: needsText(ticket.Needs)},
				number(ticket.Count), cell{text: age}, cell{text: ticket.Reason})
		}
	}
	t.printTable(&tab)
	record(t, results, report.NewTickets)
	if len(tickets) == 0 {
		t.printSummary("nothing waits")
		return
	}
	t.printSummary(fmt.Sprintf("%s on %s", Count(len(tickets), "ticket"), Count(hostsWithTickets, "host")))
}

func needsText(needs job.Needs) string {
	if needs.ShareMiB == 0 {
		return fmt.Sprint(needs.GPUs)
	}
	return fmt.Sprintf("%dx%.3gG", needs.GPUs, float64(needs.ShareMiB)/1024)
}

// Held shows where cards are kept, or else why each host was passed over.
func (t *Terminal) Held(results []hosts.Result[[]job.Job], length time.Duration, dryRun bool) {
	i := t.recordRun(results, dryRun)
	if i < 0 {
		return
	}
	j, host := results[i].Value[0], results[i].Host
	if j.WillRunAs != "" {
		t.queued(results, dryRun)
		return
	}
	t.Print("%s %s for %s, as %s", tense(dryRun, "holding", "hold"), withCards(host, j), units.Span(length), j.Name)
	if !dryRun {
		t.Note("your jobs use them first; 'fleet on %s stop %s' gives them back", host, j.Name)
	}
}

// queued shows on which hosts a job waits.
func (t *Terminal) queued(results []hosts.Result[[]job.Job], dryRun bool) {
	var (
		names []string
		j     job.Job
	)
	for _, result := range slices.Backward(results) {
		if len(result.Value) > 0 && result.Err == nil {
			names = slices.Insert(names, 0, result.Host)
			j = result.Value[0]
		}
	}
	where := FoldHosts(names)
	if len(names) > 1 {
		where = "whichever of " + where + " has room first"
	} else if j.Note != "" {
		where += ": " + j.Note
	}
	t.Print("%s %s on %s", tense(dryRun, "queued", "queue"), j.Name, where)
	if !dryRun {
		t.Note("'fleet on %s queue' shows its place, and 'stop %s' takes it out", strings.Join(names, ","), j.Name)
	}
}
