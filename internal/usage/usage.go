// Package usage adds up who has used the cards, from the ledgers that the hosts keep.
package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// An Entry is one attempt of a job on one host. One that runs has Ended at the time that the host was asked.
type Entry struct {
	Host string
	hostdir.LedgerEntry
}

// A By is what a tally has a row for.
type By string

// What a tally can be by.
const (
	ByUser    By = "user"
	ByProject By = "project"
	ByHost    By = "host"
)

func (by By) keyOf(e Entry) string {
	switch by {
	case ByProject:
		return e.Project
	case ByHost:
		return e.Host
	}
	return e.User
}

// gpuHours returns those that fall between from and to.
func (e Entry) gpuHours(from, to time.Time) float64 {
	if e.Started.After(from) {
		from = e.Started
	}
	if e.Ended.Before(to) {
		to = e.Ended
	}
	return max(to.Sub(from), 0).Hours() * float64(e.GPUs) * e.Fraction
}

// Once returns the entries of all hosts with each attempt once, in the order of their starts. A ledger and its copies
// overlap, two names may lead to one host, and a job whose supervisor was replaced is entered by both.
func Once(ofHosts ...[]Entry) []Entry {
	type attempt struct {
		job     string
		started int64
	}
	type onHost struct{ job, host string }

	all := slices.Concat(ofHosts...)
	// An attempt is the first host's that tells of it.
	hostOf := make(map[attempt]string, len(all))
	order := make([]*Entry, len(all))
	for i := range all {
		key := attempt{all[i].Job, all[i].Started.UnixNano()}
		all[i].Host = cmp.Or(hostOf[key], all[i].Host)
		hostOf[key] = all[i].Host
		order[i] = &all[i]
	}
	slices.SortFunc(order, func(a, b *Entry) int { return a.Started.Compare(b.Started) })

	once := make([]Entry, 0, len(all))
	latest := make(map[onHost]int, len(all))
	for _, e := range order {
		i, isKnown := latest[onHost{e.Job, e.Host}]
		// The attempts of one job cannot overlap, but a supervisor that adopts one knows its start only to the second.
		if !isKnown || e.Started.Sub(once[i].Started) > time.Second && !e.Started.Before(once[i].Ended) {
			latest[onHost{e.Job, e.Host}] = len(once)
			once = append(once, *e)
		} else if knowsMore(*e, once[i]) {
			once[i] = *e
		}
	}
	return once
}

// knowsMore prefers the ledger's line to a sample, which may have been read just before the job ended.
func knowsMore(a, b Entry) bool {
	if a.State.Ended() != b.State.Ended() {
		return a.State.Ended()
	}
	return a.Ended.After(b.Ended)
}

// A Row is the use of one person, project or host.
type Row struct {
	Key      string
	GPUHours float64
	// Utilization is the mean over the GPU-hours that were sampled, in per cent; nil if none were.
	Utilization *float64
	// Jobs counts each once, however many attempts and hosts it had. Running is how many of them run now.
	Jobs, Running int
	// MeanWait is how long a job has waited for its cards.
	MeanWait time.Duration
}

type sum struct {
	gpuHours, sampledHours, busyHours float64

	waits   map[string]time.Duration // by job
	running map[string]bool
}

func (s *sum) add(e Entry, from time.Time) {
	hours := e.gpuHours(from, e.Ended)
	s.gpuHours += hours
	if e.Utilization != nil {
		s.sampledHours += hours
		s.busyHours += hours * float64(*e.Utilization)
	}
	wait := s.waits[e.Job]
	if !e.Started.Before(from) && e.Rank == 0 { // the ranks of a job wait together
		wait += time.Duration(e.WaitedSeconds) * time.Second
	}
	s.waits[e.Job] = wait
	if e.State == job.Running {
		s.running[e.Job] = true
	}
}

func (s *sum) row(key string) Row {
	row := Row{Key: key, GPUHours: s.gpuHours, Jobs: len(s.waits), Running: len(s.running)}
	if s.sampledHours > 0 {
		row.Utilization = new(s.busyHours / s.sampledHours)
	}
	seconds := 0.0
	for _, wait := range s.waits {
		seconds += wait.Seconds()
	}
	row.MeanWait = time.Duration(seconds / float64(max(row.Jobs, 1)) * float64(time.Second))
	return row
}

func tally(entries []Entry, keyOf func(Entry) string, from time.Time) (rows []Row) {
	sums := map[string]*sum{}
	for _, e := range entries {
		if e.Ended.Before(from) {
			continue
		}
		key := keyOf(e)
		if sums[key] == nil {
			sums[key] = &sum{waits: map[string]time.Duration{}, running: map[string]bool{}}
		}
		sums[key].add(e, from)
	}
	for key, s := range sums {
		rows = append(rows, s.row(key))
	}
	slices.SortFunc(rows, func(a, b Row) int {
		mostHoursFirst := cmp.Compare(b.GPUHours, a.GPUHours)
		return cmp.Or(mostHoursFirst, cmp.Compare(a.Key, b.Key))
	})
	return rows
}

// Tally returns the use since from, the greatest first. The entries are those of Once.
func Tally(entries []Entry, by By, from time.Time) []Row {
	return tally(entries, by.keyOf, from)
}

// Total returns the use of all entries as one Row, with no Key.
func Total(entries []Entry, from time.Time) Row {
	for _, row := range tally(entries, func(Entry) string { return "" }, from) {
		return row
	}
	return Row{}
}

// OverTime returns, for each key, the GPU-hours in each of so many steps that begin at from.
func OverTime(entries []Entry, by By, from time.Time, step time.Duration, steps int) map[string][]float64 {
	series := map[string][]float64{}
	for _, e := range entries {
		first := max(int(e.Started.Sub(from)/step), 0)
		last := min(int(e.Ended.Sub(from)/step), steps-1)
		if e.Ended.Before(from) || first > last {
			continue
		}
		key := by.keyOf(e)
		if series[key] == nil {
			series[key] = make([]float64, steps)
		}
		for i := first; i <= last; i++ {
			begin := from.Add(time.Duration(i) * step)
			series[key][i] += e.gpuHours(begin, begin.Add(step))
		}
	}
	return series
}
