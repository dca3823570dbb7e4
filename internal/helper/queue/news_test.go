//go:build linux

package queue

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

func TestWhoTellsOfABatchsEnd(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The task c has failed before, and was asked to run again.
	news := job.BatchNews{ID: "n1", To: job.Notify{URL: "http://x"}, Open: map[string]int{"a": 0, "b": 0, "c": 1}}
	newSpool := func() *store.Spool {
		s, err := store.Create(hostdir.Dirs{}, t.TempDir())
		must(err)
		must(s.SetNews(spool.News{Version: spool.NewsVersion, BatchNews: news}))
		return s
	}
	entry := func(task string, seq int) spool.Entry { return spool.Entry{Task: task, Seq: seq, CodeID: "0"} }
	expect := func(what string, want job.Tally, wantDue bool, spools ...asker) {
		t.Helper()
		if got, isDue := findEnd(news, spools, 0); isDue != wantDue || isDue && got != want {
			t.Errorf("%s: %+v, due: %v", what, got, isDue)
		}
	}
	one, two := newSpool(), newSpool()
	silent := func(question) (answer, error) { return answer{}, errors.New("no route") }
	failed, done := spool.EndLine(job.Exit{Code: 1}, spool.Remarks{}), spool.EndLine(job.Exit{}, spool.Remarks{})
	must(os.WriteFile(filepath.Join(one.Dir, "packed"), []byte("./"+entry("a", 0).String()+":"+done), 0o600))
	must(one.Append(entry("b", 0), failed+spool.SentLine(spool.Transfer{Entry: entry("b", 1), To: spool.Location{Spool: two.ID}})))
	must(one.Append(entry("c", 0), failed))
	must(one.Append(entry("d", 0), done)) // of an earlier file
	must(two.Append(entry("b", 1), failed))
	must(two.Deliver(entry("c", 1), []byte("{}")))

	expect("while the other has a task", job.Tally{}, false, askerOf(one), askerOf(two))
	expect("with the other out of reach", job.Tally{Done: 1}, true, silent, askerOf(one))
	expect("the same again", job.Tally{}, false, silent, askerOf(one))
	must(two.Cancel(entry("c", 1), spool.CancelledLine))
	expect("at the end", job.Tally{Done: 1, Failed: 1, Stopped: 1}, true, askerOf(one), askerOf(two))
	expect("for a host that has ended at the same time", job.Tally{}, false, askerOf(one), askerOf(two))
	if one.OwesNews() || two.OwesNews() {
		t.Error("the URL stays on a host")
	}
}
