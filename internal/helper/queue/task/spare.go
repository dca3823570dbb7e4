//go:build linux

package task

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

// A copy of the code that a task has left as it found it is a spare, and a later task works in it. Copying a large
// project takes longer than many a task. Each has its listing beside it.
const (
	listingSuffix = ".listing"
	// trustedFor is how long a spare is taken without another look. Later, a purge of the disk may have been at it.
	trustedFor = 10 * time.Second
)

// spares names the boot too, since a crash may leave files that have their size and not their content.
func (a *Attempt) spares() string {
	deploy := filepath.Base(filepath.Dir(a.code.Frozen))
	return filepath.Join(a.allSpares, deploy+"."+proc.BootID())
}

func (a *Attempt) listingFile() string { return filepath.Join(a.spares(), a.spec.ID+listingSuffix) }

// makeCopy gives the task a copy of the code that is its own.
func (a *Attempt) makeCopy() error {
	if a.spec.InContainer() { // whose copy is opened to all users
		return workdir.Copy(a.code.Frozen, a.work)
	}
	if a.takeSpare() {
		return nil
	}
	if err := workdir.Copy(a.code.Frozen, a.work); err != nil {
		return err
	}
	if listing, err := workdir.List(a.work); err == nil && os.MkdirAll(a.spares(), 0o700) == nil {
		_ = listing.Save(a.listingFile()) // without it, the copy is used once
	}
	return nil
}

func (a *Attempt) takeSpare() bool {
	entries, _ := os.ReadDir(a.spares())
	for _, entry := range entries {
		spare := filepath.Join(a.spares(), entry.Name())
		if !entry.IsDir() || os.Rename(spare, a.work) != nil { // another task was faster
			continue
		}
		_, leftAt, _ := strings.Cut(entry.Name(), ".")
		isRecent := time.Since(job.UnixTime(leftAt)).Abs() < trustedFor
		if os.Rename(spare+listingSuffix, a.listingFile()) == nil && (isRecent || a.isAsListed()) {
			return true
		}
		_ = os.RemoveAll(a.work) // the copy that follows fails on what is left
	}
	return false
}

func (a *Attempt) isAsListed() bool {
	listing, err := workdir.LoadListing(a.listingFile())
	added, isIntact := listing.Added(a.work)
	return err == nil && isIntact && len(added) == 0
}

// leaveAsSpare moves what the task has added to its copy to rest, and reports whether the copy has become a spare.
// It moves nothing if the task has changed what it was given.
func (a *Attempt) leaveAsSpare(rest string) bool {
	listing, err := workdir.LoadListing(a.listingFile())
	if err != nil {
		return false
	}
	defer os.Remove(a.listingFile())
	for _, folder := range a.spec.Data {
		listing.RestoreLink(a.work, folder.Name)
	}
	added, isIntact := listing.Added(a.work)
	if !isIntact {
		return false
	}
	for _, name := range added {
		target := filepath.Join(rest, name)
		if os.MkdirAll(filepath.Dir(target), 0o777) != nil || os.Rename(filepath.Join(a.work, name), target) != nil {
			return false
		}
	}
	workdir.Tidy(rest, workdir.Manifest{})
	spare := filepath.Join(a.spares(), a.spec.ID+"."+strconv.FormatInt(time.Now().Unix(), 10))
	return os.Rename(a.listingFile(), spare+listingSuffix) == nil && os.Rename(a.work, spare) == nil
}
