//go:build linux

package record

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/job"
)

// The file "waiting" names the supervisor of a job that may yet start, or start again. Its second line is why it waits.

// NoteWaiting says that this process sees to the job. reason is "" while the job runs.
func (f Folder) NoteWaiting(reason string) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	firstLine, _, _ := strings.Cut(reason, "\n")
	if err := f.write("new", proc.SessionOf(os.Getpid()).String()+"\n"+firstLine+"\n"); err != nil {
		return err
	}
	return os.Rename(f.file("new"), f.file("waiting"))
}

// IsWaiting reports whether a supervisor is there that may yet start the job.
func (f Folder) IsWaiting() bool {
	text, _ := f.read("waiting")
	session, _, _ := strings.Cut(text, "\n")
	return proc.ParseSession(session).LeaderRuns()
}

// IsPending reports whether the job waits just now.
func (f Folder) IsPending() bool {
	text, _ := f.read("waiting")
	_, reason, _ := strings.Cut(text, "\n")
	return reason != "" && f.IsWaiting()
}

// EndWaiting says that the job will not start again. note is why it never did, or "".
func (f Folder) EndWaiting(note string) {
	if note != "" {
		_ = f.write("note", note+"\n") // its state is told without it
	}
	os.Remove(f.file("waiting"))
}

// Record returns false if the job has none.
func (f Folder) Record() (record job.Record, exists bool) {
	text, _ := f.read("record")
	err := json.Unmarshal([]byte(text), &record)
	return record, err == nil
}
