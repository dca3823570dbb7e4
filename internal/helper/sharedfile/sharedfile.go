//go:build linux

// Package sharedfile writes and reads the files by which logins tell each other of their claims, tickets and ledgers.
// Any login can write to their folders, so no file that exists is written to, and no read is unbounded.
package sharedfile

import (
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/job"
)

// Publish puts a file that all can read in the place of any that has its name. It stays locked until it is closed.
func Publish(name, text string) (*os.File, error) {
	hidden := path.Join(path.Dir(name), "."+path.Base(name)+"."+job.NewID())
	file, err := flock.Open(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, flock.Exclusive, 0)
	if err != nil {
		return nil, err
	}
	err = file.Chmod(0o644)
	if err == nil {
		_, err = file.WriteString(text)
	}
	if err == nil {
		err = os.Rename(hidden, name)
	}
	if err != nil {
		os.Remove(hidden)
		file.Close()
		return nil, err
	}
	return file, nil
}

// A File is the start of one that somebody has published.
type File struct {
	Text     []byte
	Touched  time.Time
	IsLocked bool
}

// Read reads up to limit bytes of a plain file.
func Read(name string, limit int64) (File, error) {
	for {
		file, err := flock.OpenUnlocked(name, os.O_RDONLY)
		if err != nil {
			return File{}, err
		}
		found, err := read(file, limit)
		isReplaced := err == nil && !found.IsLocked && !flock.IsAt(file, name)
		file.Close()
		if !isReplaced {
			return found, err
		}
	}
}

func read(file *os.File, limit int64) (File, error) {
	info, err := file.Stat()
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, errors.New(file.Name() + " is no plain file")
	}
	text, err := io.ReadAll(io.LimitReader(file, limit))
	return File{Text: text, Touched: info.ModTime(), IsLocked: errors.Is(flock.Lock(file, flock.Shared, 0), flock.ErrHeld)}, err
}

// List returns the paths of up to limit of the files that are published in dir.
func List(dir string, limit int) []string {
	folder, err := flock.OpenUnlocked(dir, os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(limit) // those that were read count
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") })
	slices.Sort(names)
	for i, name := range names {
		names[i] = path.Join(dir, name)
	}
	return names
}

// A Watch tells when files have come to some folders, or gone from them. It asks only for the folders' times.
type Watch struct {
	Paths []string
	seen  []time.Time
}

// HasChanged reports whether anything may have, since the last call.
func (w *Watch) HasChanged() bool {
	const clockTick = 20 * time.Millisecond
	times := make([]time.Time, len(w.Paths))
	for i, name := range w.Paths {
		if info, err := os.Stat(name); err == nil {
			times[i] = info.ModTime()
		}
	}
	hasChanged := !slices.EqualFunc(times, w.seen, time.Time.Equal)
	w.seen = times
	// Another change within the same tick would leave the time as it is.
	if slices.ContainsFunc(times, func(t time.Time) bool { return time.Since(t).Abs() < clockTick }) {
		w.seen = nil
	}
	return hasChanged
}
