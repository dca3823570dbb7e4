//go:build linux

package ledger

import (
	"errors"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

func TestUseAddsUpFadesAndOutlastsAWipe(t *testing.T) {
	dirs := hostdir.Dirs{Login: "ann", Shared: path.Join(t.TempDir(), "fleet"), Host: t.TempDir()}
	now := time.Now()
	const week = 7 * 24 * time.Hour
	add := func(priority job.Priority, gpus int, fraction float64, ended time.Time) {
		entry := hostdir.LedgerEntry{
			Version: hostdir.LedgerVersion, User: "ann", Project: strings.Repeat("p", 30_000), Priority: priority, GPUs: gpus, Fraction: fraction,
			Started: ended.Add(-100 * time.Second), Ended: ended,
		}
		if err := Add(dirs, entry); err != nil {
			t.Fatal(err)
		}
	}
	add(job.Normal, 4, 1, now.Add(-week)) // 400, halved
	add(job.High, 1, 1, now)              // 200
	add(job.Low, 2, 0.25, now)            // 50
	if err := os.RemoveAll(dirs.Shared); err != nil {
		t.Fatal(err)
	}
	if err := Restore(dirs); err != nil {
		t.Fatal(err)
	}
	if got := ReadAll(dirs)[0].Of("ann", now.Add(week)); math.Abs(got-225) > 0.01 {
		t.Errorf("a week later the use is %v, want 225", got)
	}
	for name, want := range map[string]int{ownPath(dirs): 3, tailPath(dirs): 1 + 2} {
		text, _ := os.ReadFile(name)
		if got := strings.Count(string(text), "{\"version\":1,"); got != want || strings.Count(string(text), "\n") != want {
			t.Errorf("%s has %d whole lines, want %d", name, got, want)
		}
	}
}

func TestTheCopiesLeaveNoGap(t *testing.T) {
	dirs := hostdir.Dirs{Login: "ann", Shared: path.Join(t.TempDir(), "fleet"), Host: t.TempDir()}
	for jobs := 1; jobs <= 40; jobs++ {
		if err := Add(dirs, hostdir.LedgerEntry{Job: strconv.Itoa(jobs), Project: strings.Repeat("p", 1000*(jobs%13))}); err != nil {
			t.Fatal(err)
		}
		tail, _ := os.ReadFile(tailPath(dirs))
		history, _ := os.ReadFile(historyPath(dirs))
		for id := 1; id <= jobs; id++ {
			if !strings.Contains(string(history)+string(tail), `"job":"`+strconv.Itoa(id)+`"`) {
				t.Fatalf("after %d jobs, job %d is not published", jobs, id)
			}
		}
	}
}

func TestAJobThatLostItsSupervisorIsEnteredOnce(t *testing.T) {
	dirs := hostdir.Dirs{Login: "ann", Shared: path.Join(t.TempDir(), "fleet"), Host: t.TempDir()}
	colleague := dirs
	colleague.Remote, colleague.Host = "/other", t.TempDir()
	publish := func(dirs hostdir.Dirs, id string) *Running {
		running := NewRunning(dirs)
		entry := hostdir.LedgerEntry{Version: hostdir.LedgerVersion, Job: id, GPUs: 1, Started: time.Now(), Ended: time.Now(), State: job.Running}
		if err := running.Publish(hostdir.Sample{LedgerEntry: entry}); err != nil {
			t.Fatal(err)
		}
		return running
	}
	defer publish(dirs, "alive").file.Close()
	publish(dirs, "lost").file.Close()
	publish(colleague, "theirs").file.Close()
	if err := errors.Join(Restore(dirs), Restore(dirs)); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(ownPath(dirs))
	if sample, _ := hostdir.ParseSample(text); sample.Job != "lost" || sample.State != job.Unknown {
		t.Errorf("the ledger has %s", text)
	}
}
