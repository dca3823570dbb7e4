package results

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mirror"
)

func TestALogThatBreaksOffIsNotKeptAndCostsFewReads(t *testing.T) {
	var jobs []job.Job
	for n := range 64 {
		jobs = append(jobs, job.Job{ID: fmt.Sprint(n), Handle: fmt.Sprint(n), Service: "run"})
	}
	folder, err := mirror.Open(t.TempDir(), "host", "project")
	if err != nil {
		t.Fatal(err)
	}
	broken := errors.New("broken off")
	reads := 0
	saver := logSaver{to: folder, read: func(jobs []job.Job, emit func(hostconn.LogLine)) (err error) {
		reads++
		for _, text := range []string{"first", "second"} {
			for i, j := range jobs {
				if j.ID == "40" && text == "second" {
					err = broken
				} else if j.ID != "7" {
					emit(hostconn.LogLine{Job: &jobs[i], Text: text + " of " + j.ID})
				}
			}
		}
		return err
	}}

	saved, err := saver.save(t.Context(), jobs)
	if saved != 63 || !errors.Is(err, broken) || reads != 13 {
		t.Errorf("saved %d in %d reads: %v", saved, reads, err)
	}
	files, _ := os.ReadDir(filepath.Join(folder.Dir, logsFolder))
	if len(files) != 63 {
		t.Errorf("there are %d files", len(files))
	}
	for id, want := range map[int]string{7: "", 41: "first of 41\nsecond of 41\n"} {
		if text, err := os.ReadFile(filepath.Join(folder.Dir, logName(jobs[id]))); err != nil || string(text) != want {
			t.Errorf("the log of %d is %q: %v", id, text, err)
		}
	}
}
