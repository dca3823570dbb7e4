package usage

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

var zero = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func at(hours float64) time.Time { return zero.Add(time.Duration(hours * float64(time.Hour))) }

// ran returns a job of ann's on one card of host a.
func ran(id string, from, to float64, changes ...func(*Entry)) Entry {
	e := Entry{"a", hostdir.LedgerEntry{
		Version: hostdir.LedgerVersion, Job: id, User: "ann", GPUs: 1, Fraction: 1, Started: at(from), Ended: at(to), State: job.Done,
	}}
	for _, change := range changes {
		change(&e)
	}
	return e
}

func describe(rows []Row) string {
	var all []string
	for _, row := range rows {
		text := fmt.Sprintf("%s %.4gh %d/%d", row.Key, row.GPUHours, row.Running, row.Jobs)
		if row.Utilization != nil {
			text += fmt.Sprintf(" %.4g%%", *row.Utilization)
		}
		if row.MeanWait > 0 {
			text += " " + row.MeanWait.String()
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

func TestTally(t *testing.T) {
	onB := func(e *Entry) { e.Host = "b" }
	runs := func(e *Entry) { e.State = job.Running }
	waited := func(e *Entry) { e.WaitedSeconds = 60 }
	busy := func(percent int) func(*Entry) { return func(e *Entry) { e.Utilization = &percent } }
	for _, c := range []struct {
		name    string
		by      By
		entries []Entry
		want    string
	}{
		{"cards times hours", ByUser, []Entry{ran("1", 1, 3, func(e *Entry) { e.GPUs = 4 })}, "ann 8h 0/1"},
		{"only what falls in the time", ByUser, []Entry{ran("1", -5, 2, waited), ran("2", -5, -1)}, "ann 2h 0/1"},
		{"a shared card is split", ByUser, []Entry{
			ran("1", 0, 4, func(e *Entry) { e.Fraction = 0.25 }), ran("2", 0, 4, func(e *Entry) { e.User, e.Fraction = "bob", 0.75 }),
		}, "bob 3h 0/1, ann 1h 0/1"},
		{"use is weighed by hours, and what was not sampled is left out", ByUser,
			[]Entry{ran("1", 0, 3, busy(100)), ran("2", 0, 1, busy(0)), ran("3", 0, 9)}, "ann 13h 0/3 75%"},
		{"a ledger and its copies", ByUser, []Entry{ran("1", 0, 1), ran("1", 0, 1), ran("2", 1, 1), ran("2", 1, 1)}, "ann 1h 0/2"},
		{"two names of one host", ByHost, []Entry{ran("1", 0, 1, runs), ran("1", 0, 2, runs, onB)}, "a 2h 1/1"},
		{"the ledger's line beats the sample", ByUser, []Entry{ran("1", 0, 2, runs), ran("1", 0, 1)}, "ann 1h 0/1"},
		{"a job that was adopted", ByUser,
			[]Entry{ran("1", 0.0001, 1, func(e *Entry) { e.State = job.Unknown }), ran("1", 0, 3)}, "ann 3h 0/1"},
		{"attempts are one job, and each waits", ByUser,
			[]Entry{ran("1", 0, 1, waited), ran("1", 1, 2, waited, runs), ran("2", 0, 1)}, "ann 3h 1/2 1m0s"},
		{"ranks are one job, and wait together", ByUser,
			[]Entry{ran("1", 0, 1, waited), ran("1", 0.0001, 1, waited, onB, func(e *Entry) { e.Rank = 1 })}, "ann 2h 0/1 1m0s"},
		{"a clock that was set back", ByUser, []Entry{ran("1", 5, 4)}, "ann 0h 0/1"},
	} {
		if got := describe(Tally(Once(c.entries), c.by, zero)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestOverTimeSpreadsAJobOverItsSteps(t *testing.T) {
	entries := []Entry{ran("1", -1, 1.5), ran("2", 2.75, 9), ran("3", -3, -0.5), ran("4", 7, 8)}
	if got := fmt.Sprint(OverTime(entries, ByUser, zero, time.Hour, 4)); got != "map[ann:[1 0.5 0.25 1]]" {
		t.Errorf("got %s", got)
	}
}

func outputAt(now time.Time, entries ...Entry) []byte {
	output := bytes.NewBufferString(fmt.Sprintln(now.Unix(), "plain"))
	for _, e := range entries {
		_ = json.NewEncoder(output).Encode(e.LedgerEntry) // a Buffer does not fail
	}
	return output.Bytes()
}

func TestARunningJobCountsUntilItsSupervisorFellSilent(t *testing.T) {
	runs := func(e *Entry) { e.State = job.Running }
	output := outputAt(at(5), ran("1", 0, 4.99, runs), ran("2", 0, 2, runs, func(e *Entry) { e.User = "bob" }))
	entries, err := parse(bytes.NewReader(output), "a")
	if got := describe(Tally(Once(entries), ByUser, zero)); err != nil || got != "ann 5h 1/1, bob 2h 0/1" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestLedgersThatUnpackToTooMuchAreRefused(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(bytes.Repeat([]byte(strings.Repeat("x", 1023)+"\n"), 1024)) // a Buffer does not fail
	_ = writer.Close()
	megabytes := make([]io.Reader, 100_000)
	for i := range megabytes {
		megabytes[i] = bytes.NewReader(packed.Bytes())
	}
	if _, err := parse(io.MultiReader(strings.NewReader("0 gzip\n"), io.MultiReader(megabytes...)), "a"); !errors.Is(err, errTooMuch) {
		t.Errorf("got %v", err)
	}
}

func FuzzLedgers(f *testing.F) {
	f.Add(outputAt(at(5), ran("1", 0, 4, func(e *Entry) { e.Utilization, e.WaitedSeconds = new(50), 3 })))
	f.Fuzz(func(t *testing.T, output []byte) {
		entries, _ := parse(bytes.NewReader(output), "a")
		entries = Once(entries)
		OverTime(entries, ByUser, zero, time.Hour, 24)
		for _, row := range Tally(entries, ByUser, zero) {
			if !(row.GPUHours >= 0) || row.MeanWait < 0 || row.Utilization != nil && !(*row.Utilization >= 0 && *row.Utilization < 100.1) {
				t.Errorf("%+v", row)
			}
		}
	})
}
