package web

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/backend/direct"
	"github.com/fleet/fleet/internal/backend/slurm"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/usage"
	"github.com/fleet/fleet/remote"
)

// newTestBoard has the hosts gpu1 and gpu2 and a cluster, which have all just shown one free card.
func newTestBoard() *Board {
	pool := &hosts.Pool{Options: hosts.Options{SSH: remote.Options{Timeout: 10 * time.Second}}, Hosts: []*hosts.Host{
		{Target: remote.Target{Name: "gpu1"}, Backend: direct.Backend{}},
		{Target: remote.Target{Name: "gpu2"}, Backend: direct.Backend{}},
		{Target: remote.Target{Name: "cluster"}, Backend: slurm.New(job.SchedulerSettings{})},
	}}
	var first []hosts.Result[gpuprobe.Snapshot]
	for _, name := range pool.Names() {
		first = append(first, hosts.Result[gpuprobe.Snapshot]{Host: name, Status: hosts.OK, Value: gpuprobe.Snapshot{
			GPUs: []gpuprobe.GPU{{UUID: "GPU-" + name, State: gpuprobe.Free}},
		}})
	}
	return NewBoard(pool, first, 2*time.Second, hosts.ProbeOptions{})
}

func TestAnOldAnswerIsStaleBeforeItsProbeFails(t *testing.T) {
	board := newTestBoard()
	for age, want := range map[time.Duration]string{
		5 * time.Second: "[free free free]", 20 * time.Second: "[unknown unknown free]", time.Minute: "[unknown unknown unknown]",
	} {
		var states []gpuprobe.State
		for _, glance := range board.glances(time.Now().Add(age)) {
			states = append(states, glance.Value.Snapshot.GPUs[0].State)
		}
		if fmt.Sprint(states) != want {
			t.Errorf("after %s: %v, want %s", age, states, want)
		}
	}
}

func TestWhatAHostPrintedIsNotShown(t *testing.T) {
	printed := &remote.ExitError{Script: "probe", Code: 2, Stderr: "+ export KEY=hunter2"}
	board := newTestBoard()
	board.hosts[0].Update(hosts.Result[gpuprobe.Snapshot]{Host: "gpu1", Err: fmt.Errorf("looking: %w", printed)})
	board.hosts[1].work = work{jobsErr: printed, queueErr: errors.New("no answer\nhunter2")}
	board.hosts[1].work.jobs = jobsToShow([]job.Job{{Name: "train", Managed: true, Note: "hunter2"}}, gpuprobe.Snapshot{})
	text := string(report.Encode(report.NewLab(board.glances(time.Now()), time.Now())))
	if strings.Contains(text, "hunter2") || strings.Count(text, "probe ended with exit code 2") != 2 || !strings.Contains(text, "train") {
		t.Error(text)
	}
}

func TestWhichJobsAreShown(t *testing.T) {
	listed := []job.Job{
		{Name: "database", Kind: job.KindContainer, State: job.Running},
		{Name: "notebook", Kind: job.KindContainer, State: job.Running},
		{Name: "colleague", Kind: job.KindProcess, State: job.Running},
		{Name: "old", Managed: true, State: job.Done, Ended: time.Now().Add(-2 * day)},
	}
	for age := range 12 {
		listed = append(listed, job.Job{Name: fmt.Sprint(age), Managed: true, State: job.Done, Ended: time.Now().Add(-time.Duration(age) * time.Hour)})
	}
	snapshot := gpuprobe.Snapshot{GPUs: []gpuprobe.GPU{{Index: 3, Holders: []gpuprobe.Holder{{Kind: gpuprobe.Container, Name: "notebook"}}}}}
	shown := jobsToShow(listed, snapshot)
	var names []string
	for _, j := range shown {
		names = append(names, j.Name)
	}
	if got := fmt.Sprint(names, shown[0].GPUs); got != "[notebook colleague 9 8 7 6 5 4 3 2 1 0] [3]" {
		t.Error(got)
	}
}

func TestBarsBeginAtTheVisitorsMidnight(t *testing.T) {
	now := time.Date(2026, 3, 31, 20, 0, 0, 0, time.UTC)
	for query, want := range map[string]string{
		"": "2026-03-02T00:00:00Z", "offset=330": "2026-03-02T18:30:00Z", "offset=-480": "2026-03-02T08:00:00Z",
		"days=7": "2026-03-25T00:00:00Z", "days=1": "2026-03-30T21:00:00Z",
	} {
		if got := chartFor(t, new(Board), query, now).From; got != want {
			t.Errorf("%q: from %s, want %s", query, got, want)
		}
	}
}

func chartFor(t *testing.T, board *Board, text string, now time.Time) report.Chart {
	t.Helper()
	values, _ := url.ParseQuery(text)
	query, err := parseUsageQuery(values)
	if err != nil {
		t.Fatal(err)
	}
	return board.usage(query, now)
}

func TestUsageIsNarrowedByPersonAndHost(t *testing.T) {
	now := time.Now()
	used := func(host, user string, gpus int) usage.Entry {
		return usage.Entry{Host: host, LedgerEntry: hostdir.LedgerEntry{
			Job: host + user, User: user, GPUs: gpus, Fraction: 1, Started: now.Add(-2 * time.Hour), Ended: now.Add(-time.Hour),
		}}
	}
	board := newTestBoard()
	board.hosts[0].ledger = ledger{entries: []usage.Entry{used("gpu1", "ann", 1), used("gpu1", "bob", 2)}, isCurrent: true}
	board.hosts[1].ledger = ledger{entries: []usage.Entry{used("gpu2", "ann", 4)}}
	for query, want := range map[string]string{
		"":                   "ann 5, bob 2, unread [gpu2]",
		"host=&host=gpu1":    "bob 2, ann 1, unread []",
		"host=":              "unread []",
		"person=ann&by=host": "gpu2 4, gpu1 1, unread [gpu2]",
	} {
		chart := chartFor(t, board, query, now)
		got := ""
		for _, row := range chart.Usage {
			got += fmt.Sprint(row.Key, " ", row.GPUHours, ", ")
		}
		got += fmt.Sprint("unread ", chart.Unread)
		if got != want || fmt.Sprint(chart.People) != "[ann bob]" {
			t.Errorf("%q: %s of %v, want %s", query, got, chart.People, want)
		}
	}
}
