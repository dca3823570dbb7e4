//go:build linux

// Package store is a batch's spool on disk: its entries, records and locks. docs/formats.md describes the folder.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// The names in a spool's folder.
const (
	queueDir   = "queue"
	runningDir = "running"
	recordsDir = "records"
	codeDir    = "editions"
	workDir    = "work"
	sparesDir  = "spares"
	outboxDir  = "outbox"

	idFile           = "id"
	planFile         = "plan"
	planLocationFile = "head"
	programFile      = "program"
	settingsFile     = "settings.json"
	aboutFile        = "about"
	protectedFile    = "deploys"
	waitingFile      = "waiting"
	troubleFile      = "trouble"
	historyFile      = "history.json"
	packedFile       = "packed"

	cancelledMark  = "cancelled"
	pausedMark     = "paused"
	cleanupDueMark = "untidy"
)

// A Spool is one batch's folder on this host. Methods that change entries need its Lock.
type Spool struct {
	Dir  string // with no link in it
	ID   string
	Dirs hostdir.Dirs
}

// Create opens the spool in dir, and makes it first if there is none.
func Create(dirs hostdir.Dirs, dir string) (*Spool, error) {
	s, err := Open(dirs, dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	for _, name := range []string{queueDir, runningDir, recordsDir, codeDir, workDir} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return nil, err
		}
	}
	id := job.NewID()
	draft := filepath.Join(dir, idFile+"."+id)
	if err := writeFile(draft, idText(id)); err != nil {
		return nil, err
	}
	defer os.Remove(draft)
	// Of two clients, the first one wins.
	if err := os.Link(draft, filepath.Join(dir, idFile)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return Open(dirs, dir)
}

func idText(id string) string { return fmt.Sprintln(spool.Version, id) }

// Open opens the spool in dir.
func Open(dirs hostdir.Dirs, dir string) (*Spool, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	s := &Spool{Dir: dir, Dirs: dirs}
	_, s.ID, err = s.readID()
	return s, err
}

func (s *Spool) readID() (version int, id string, err error) {
	text, err := os.ReadFile(s.path(idFile))
	if err != nil {
		return 0, "", err
	}
	if _, err := fmt.Sscan(string(text), &version, &id); err != nil || !job.IsID(id) {
		return 0, "", fmt.Errorf("%s is damaged", s.path(idFile))
	}
	if version > spool.Version {
		return 0, "", fmt.Errorf("%s was made by a later fleet", s.Dir)
	}
	return version, id, nil
}

// IsGone reports whether the spool has been removed since it was opened.
func (s *Spool) IsGone() bool {
	_, id, err := s.readID()
	return errors.Is(err, fs.ErrNotExist) || err == nil && id != s.ID
}

func (s *Spool) path(names ...string) string { return filepath.Join(s.Dir, filepath.Join(names...)) }

// SparesDir returns the folder for the copies of the code that no task has now.
func (s *Spool) SparesDir() string { return s.path(sparesDir) }

// RemoveSpares gives their room back.
func (s *Spool) RemoveSpares() {
	old := s.path(workDir, sparesDir+"."+job.NewID())
	if os.Rename(s.SparesDir(), old) == nil { // so that no task takes one that is half gone
		_ = os.RemoveAll(old) // it has only copies
	}
}

// WorkDir returns the folder for a job's copy of the code.
func (s *Spool) WorkDir(id string) string { return s.path(workDir, id) }

// Configure replaces the settings. program is the sh that starts a worker for those who have no helper at hand.
func (s *Spool) Configure(name spool.Name, settings spool.Settings, program string) error {
	about, err := json.Marshal(name)
	if err != nil {
		return err
	}
	text, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	if err := s.update(aboutFile, string(about)+"\n"); err != nil {
		return err
	}
	if err := s.update(programFile, program); err != nil {
		return err
	}
	if err := s.setUpMail(settings); err != nil {
		return err
	}
	if !exists(s.path(waitingFile)) {
		s.SetWaiting("") // so that it has its block when the disk fills
	}
	return s.update(settingsFile, string(text)+"\n")
}

// Settings returns what Configure last wrote.
func (s *Spool) Settings() (spool.Settings, error) {
	var settings spool.Settings
	text, err := os.ReadFile(s.path(settingsFile))
	if err != nil {
		return settings, err
	}
	err = json.Unmarshal(text, &settings)
	return settings, err
}

// Protect keeps clean from a folder for as long as tasks wait.
func (s *Spool) Protect(folder string) error { return appendText(s.path(protectedFile), folder+"\n") }

// IsCancelled reports whether the batch was stopped here, and has had no delivery since.
func (s *Spool) IsCancelled() bool { return exists(s.path(cancelledMark)) }

// IsPaused reports whether no task is to start until Resume.
func (s *Spool) IsPaused() bool { return exists(s.path(pausedMark)) }

// Resume undoes a pause, and what a cancel has said of the future.
func (s *Spool) Resume() error {
	return errors.Join(remove(s.path(pausedMark)), remove(s.path(cancelledMark)))
}

// IsCleanupDue reports whether a task has started since the batch's cleanup last ran.
func (s *Spool) IsCleanupDue() bool { return exists(s.path(cleanupDueMark)) }

// NoteCleanup records that the cleanup has run. trouble is how it failed, or "".
func (s *Spool) NoteCleanup(trouble string) error {
	if trouble != "" {
		_ = os.WriteFile(s.path(troubleFile), []byte(trouble+"\n"), 0o600) // only a warning is lost
	}
	return remove(s.path(cleanupDueMark))
}

// ClearTrouble forgets how an earlier cleanup failed.
func (s *Spool) ClearTrouble() { _ = os.Remove(s.path(troubleFile)) }

// SetWaiting records why tasks wait. It writes in place, which also works on a full disk.
func (s *Spool) SetWaiting(reason string) {
	file, err := os.OpenFile(s.path(waitingFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return // nothing depends on the reason
	}
	defer file.Close()
	if n, err := file.WriteString(reason + "\n"); err == nil {
		_ = file.Truncate(int64(n)) // readers stop at the first line's end anyway
	}
}

// Status tells what the worker and the runners are doing.
func (s *Spool) Status() spool.Status {
	status := spool.Status{
		Working:   s.HasWorker(),
		Waiting:   firstLine(s.path(waitingFile)),
		Trouble:   lastLine(s.path(troubleFile)),
		FullDisk:  s.FullDisk(),
		Paused:    s.IsPaused(),
		Cancelled: s.IsCancelled(),
	}
	if settings, err := s.Settings(); err == nil {
		status.PeakMiB = s.History(settings).PeakMiB
	}
	if rules, err := os.Stat(hostrules.Path); err == nil {
		status.RulesChanged = rules.ModTime().UnixNano()
	}
	if status.FullDisk != "" {
		status.Waiting = spool.WaitingForDisk(status.FullDisk)
	}
	runs, _ := s.Runs() // a folder that cannot be read fails the next order
	for _, run := range runs {
		status.Computing = status.Computing || s.PhaseOf(run) != Gathering
	}
	return status
}

// update replaces a file of the spool in one step, unless it has that text.
func (s *Spool) update(name, text string) error {
	if old, err := os.ReadFile(s.path(name)); err == nil && string(old) == text {
		return nil
	}
	return writeFile(s.path(name), text)
}
