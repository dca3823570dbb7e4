package view

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/lines"
	"github.com/fleet/fleet/internal/report"
)

// WholeJobs returns the jobs of all hosts, with the ranks of one job, or its waits on
// several hosts, taken as one, in the state that matters most.
func WholeJobs(results []hosts.Result[[]job.Job]) (jobs []job.Job) {
	weight := []job.State{job.Done, job.Stopped, job.Failed, job.Unknown, job.Pending, job.Running}
	indexes := map[string]int{}
	for _, result := range results {
		for _, j := range result.Value {
			i, seen := indexes[j.ID]
			switch {
			case j.Node == nil && j.WillRunAs == "":
				jobs = append(jobs, j)
			case !seen:
				indexes[j.ID] = len(jobs)
				jobs = append(jobs, j)
			case slices.Index(weight, j.State) > slices.Index(weight, jobs[i].State):
				jobs[i] = j
			}
		}
	}
	return jobs
}

func rankCell(j job.Job) cell {
	if j.Node == nil {
		return cell{}
	}
	return cell{text: fmt.Sprintf("%d/%d", j.Node.Rank, len(j.Node.Hosts))}
}

// withRank returns NAME[RANK] for a rank, and else the name.
func withRank(name string, j job.Job) string {
	if j.Node == nil {
		return name
	}
	return fmt.Sprintf("%s[%d]", name, j.Node.Rank)
}

// warnOfStrandedRanks points out the jobs that still hold cards although one of their ranks has failed or was stopped.
func (t *Terminal) warnOfStrandedRanks(results []hosts.Result[[]job.Job]) {
	running := map[string]bool{}
	for _, j := range WholeJobs(results) {
		running[j.ID] = j.Node != nil && j.Mine && j.State == job.Running
	}
	for _, result := range results {
		for _, j := range result.Value {
			if running[j.ID] && j.Node != nil && (j.State == job.Failed || j.State == job.Stopped) {
				t.Warn(fmt.Sprintf("rank %d of %s has %s, and other ranks still run; 'fleet on %s stop %s' ends them", j.Node.Rank,
					j.Name, j.State, result.Host, j.ID))
				running[j.ID] = false
			}
		}
	}
}

// warnOfRanksLeft names the hosts of other people's jobs of which a stop has reached only some ranks.
func (t *Terminal) warnOfRanksLeft(results []hosts.Result[[]job.Job]) {
	reached := map[string]int{}
	for _, result := range results {
		for _, j := range result.Value {
			reached[j.ID]++
		}
	}
	for _, j := range WholeJobs(results) {
		if j.Node != nil && !j.Mine && reached[j.ID] < len(j.Node.Hosts) {
			t.Warn(fmt.Sprintf("%s is a job on %s, and its ranks on the other hosts may run on", j.Name, strings.Join(j.Node.Hosts, ",")))
		}
	}
}

// ranRanks shows where the ranks of a job were started.
func (t *Terminal) ranRanks(results []hosts.Result[[]job.Job], first job.Job, attached, dryRun bool) {
	ranks := make([]string, len(first.Node.Hosts))
	for _, result := range results {
		for _, j := range result.Value {
			if j.State != job.Running && !dryRun {
				return
			}
			ranks[j.Node.Rank] = fmt.Sprintf("  rank %d on %s", j.Node.Rank, withCards(result.Host, j))
		}
	}
	if slices.Contains(ranks, "") {
		return
	}
	say := t.Print
	if attached {
		say = t.Note
	}
	say("%s %s on %s, with the master at %s", tense(dryRun, "started", "start"), first.Name, Count(len(ranks), "host"),
		net.JoinHostPort(first.Node.Master, strconv.Itoa(first.Node.Port)))
	for _, line := range ranks {
		say("%s", line)
	}
	if !attached && !dryRun {
		t.Note("follow it with: %s", FollowCommand(first))
	}
}

// FollowCommand returns the command that shows the output of all the ranks that j is one of.
func FollowCommand(j job.Job) string {
	return fmt.Sprintf("fleet on %s logs -f %s", strings.Join(j.Node.Hosts, ","), j.Name)
}

// RankOutput is JobOutput for one of several ranks: each line gets its host and rank in front.
func (t *Terminal) RankOutput(host string, j job.Job) (stdout, stderr io.Writer, flush func()) {
	if t.JSON || len(j.Node.Hosts) == 1 {
		return t.JobOutput(host, j)
	}
	t.turnOffProgress()
	width := 0
	for rank, name := range j.Node.Hosts {
		width = max(width, len(fmt.Sprintf("%s[%d]", name, rank)))
	}
	prefix := fmt.Sprintf("%-*s |", width, withRank(host, j))
	writer := func(to stream) *lines.Writer {
		painted := to.paint(logStyles[j.Node.Rank%len(logStyles)], prefix)
		return lines.NewWriter(func(line string) { t.write(to, painted+" "+to.hostText(line)+"\n") })
	}
	out, err := writer(t.out), writer(t.err)
	return out, err, func() { out.Flush(); err.Flush() }
}

// RanksEnded puts the ranks' last states in the JSON, and reports the hosts that have something to say.
func (t *Terminal) RanksEnded(ranks []hosts.Result[[]job.Job]) {
	all := t.report.Hosts
	t.RecordJobs(ranks)
	for _, host := range t.report.Hosts {
		if i := slices.IndexFunc(all, func(h report.Host) bool { return h.Host == host.Host }); i >= 0 {
			all[i] = host
		}
	}
	t.report.Hosts = all
}
