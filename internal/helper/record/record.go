//go:build linux

// Package record keeps the folder by which ps, logs and stop know a job that is not a container.
// docs/protocol.md describes its files.
package record

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/joblog"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// A Folder is the record of one job.
type Folder string

// exitRoom is written before the job starts, so that its exit code has a place on a disk that is full by then.
var exitRoom = strings.Repeat(" ", 32)

// Of returns the folder of the job with that id.
func Of(dirs hostdir.Dirs, id string) Folder { return Folder(dirs.Job(id)) }

func (f Folder) file(name string) string { return path.Join(string(f), name) }

func (f Folder) write(name, text string) error {
	return os.WriteFile(f.file(name), []byte(text), 0o600)
}

func (f Folder) read(name string) (text string, exists bool) {
	content, err := os.ReadFile(f.file(name))
	return strings.TrimSpace(string(content)), err == nil
}

// Create makes the folder with its log, and with that lists the job. Of an earlier attempt, only the log stays.
func (f Folder) Create(spec job.Spec) (*joblog.Writer, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	if err := f.write("exit.new", exitRoom); err != nil {
		return nil, err
	}
	for _, name := range []string{"exit", "started", "out-of-memory"} {
		os.Remove(f.file(name))
	}
	for _, mark := range runtime.Reasons {
		if mark != runtime.Stopped { // a stop is for all attempts
			os.Remove(f.file(string(mark)))
		}
	}
	cards := job.JoinIndexes(spec.Assigned.GPUs) + "\n" + strings.Join(spec.Assigned.GPUUUIDs, ",") + "\n"
	if err := f.write("cards", cards); err != nil {
		return nil, err
	}
	record, err := json.Marshal(job.RecordOf(spec))
	if err != nil {
		return nil, err
	}
	if err := f.write("new", string(record)+"\n"); err != nil {
		return nil, err
	}
	log, err := joblog.Create(string(f))
	if err != nil {
		return nil, err
	}
	return log, os.Rename(f.file("new"), f.file("record"))
}

// Remove forgets the job.
func (f Folder) Remove() { os.RemoveAll(string(f)) }

// NoteStart records the job's session.
func (f Folder) NoteStart(session proc.Session) error {
	return f.write("started", fmt.Sprintf("%d %s\n", time.Now().Unix(), session))
}

// NoteAttempt records the number of the attempt that is next.
func (f Folder) NoteAttempt(number int) error { return f.write("attempt", fmt.Sprintln(number)) }

// Session returns what NoteStart has recorded.
func (f Folder) Session() proc.Session {
	started, _ := f.read("started")
	_, session, _ := strings.Cut(started, " ")
	return proc.ParseSession(session)
}

// SetMark records that the job is asked to end within grace.
func (f Folder) SetMark(mark runtime.Reason, grace time.Duration) error {
	return f.write(string(mark), sh.Grace(grace).Value+"\n")
}

// Marked reports whether the job has the mark, and the time that it was given.
func (f Folder) Marked(mark runtime.Reason) (grace time.Duration, isMarked bool) {
	seconds, isMarked := f.read(string(mark))
	return time.Duration(job.Number(seconds)) * time.Second, isMarked
}

// IsMarked reports whether the job was asked to end for that reason.
func (f Folder) IsMarked(mark runtime.Reason) bool {
	_, isMarked := f.Marked(mark)
	return isMarked
}

// DraftPath is the file into which a job's own process writes "CODE TIME", in case its supervisor has died.
func (f Folder) DraftPath() string { return f.file("exit.new") }

// Exit returns how the job ended, as far as the folder tells.
func (f Folder) Exit() job.Exit {
	text, isFinal := f.read("exit")
	if !isFinal {
		text, _ = f.read("exit.new")
	}
	code, ended, _ := strings.Cut(text, " ")
	exit := job.Exit{Code: job.Number(code), Time: job.UnixTime(ended)}
	if code == "" {
		exit = job.Exit{Lost: true, Time: time.Now()}
	}
	_, exit.OutOfMemory = f.read("out-of-memory")
	return runtime.WithMarks(exit, f.IsMarked)
}

// NoteExit makes the job's end final.
func (f Folder) NoteExit(exit job.Exit) error {
	if exit.OutOfMemory {
		_ = f.write("out-of-memory", "1\n") // the exit code matters more
	}
	draft, err := os.OpenFile(f.DraftPath(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer draft.Close()
	if _, err := fmt.Fprintf(draft, "%-*s\n", len(exitRoom)-1, fmt.Sprint(exit.Code, exit.Time.Unix())); err != nil {
		return err
	}
	return os.Rename(f.DraftPath(), f.file("exit"))
}
