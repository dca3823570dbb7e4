//go:build linux

// Package claim holds cards for a job, by a locked file that every login can read. docs/protocol.md has the rules.
package claim

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/proc"
	"github.com/fleet/fleet/internal/helper/sharedfile"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	// checkInterval is how often a claim looks whether its file is still there.
	checkInterval = 100 * time.Millisecond
	// touchInterval keeps cleaners of /var/tmp away, which go by a file's time.
	touchInterval = time.Hour
	maxText       = 8192
)

// A Claim lasts until Release, or until its process dies. If its file is removed, it publishes it again.
type Claim struct {
	dirs hostdir.Dirs
	stop func()

	mutex     sync.Mutex
	text      hostdir.Claim
	files     []*os.File // one in each of the folders of claims; nil once it has ended
	former    []*os.File // still locked, for whoever has opened one to wait for the job's end
	sharedDir *os.File
}

// TextOf returns the claim of a placed job.
func TextOf(spec job.Spec) hostdir.Claim {
	given := spec.Assigned
	uuids := slices.Clone(given.GPUUUIDs)
	for _, uuid := range given.Inherited {
		if !slices.Contains(uuids, uuid) {
			uuids = append(uuids, uuid)
		}
	}
	text := hostdir.Claim{
		Job: spec.ID, Name: given.Name, User: spec.Person.Owner, GPUUUIDs: uuids, Port: given.Port, JobPort: given.JobPort,
		Priority: spec.Priority, Since: time.Now(), ShareMiB: spec.Needs.ShareMiB, Batch: spec.Batch,
		IsHold: spec.IsHold, IsLasting: spec.IsLasting || spec.Replace != nil,
	}
	for _, card := range given.Cards {
		if card.Parent != "" && !slices.Contains(text.Parents, card.Parent) {
			text.Parents = append(text.Parents, card.Parent)
		}
	}
	if limit := spec.TimeLimit(); limit > 0 {
		text.Until = text.Since.Add(limit)
	}
	return text
}

// Publish makes a claim. Call it under the launch lock.
func Publish(dirs hostdir.Dirs, text hostdir.Claim) (*Claim, error) {
	files, err := write(dirs, text)
	if err != nil {
		closeAll(files)
		return nil, err
	}
	return adopt(dirs, text, files), nil
}

func adopt(dirs hostdir.Dirs, text hostdir.Claim, files []*os.File) *Claim {
	ctx, stop := context.WithCancel(context.Background())
	c := &Claim{dirs: dirs, stop: stop, text: text, files: files}
	c.lockSharedDir()
	go c.keep(ctx)
	return c
}

// write publishes a locked file in each folder of claims.
func write(dirs hostdir.Dirs, text hostdir.Claim) (files []*os.File, err error) {
	for _, name := range pathsOf(dirs, text.Job) {
		file, err := sharedfile.Publish(name, text.String())
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

func pathsOf(dirs hostdir.Dirs, id string) (paths []string) {
	for _, dir := range dirs.ClaimDirs() {
		paths = append(paths, path.Join(dir, id))
	}
	return paths
}

func (c *Claim) removeFiles() {
	for _, name := range pathsOf(c.dirs, c.text.Job) {
		os.Remove(name)
	}
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// lockSharedDir keeps systemd-tmpfiles away. The claim holds without it.
func (c *Claim) lockSharedDir() {
	c.sharedDir.Close()
	c.sharedDir, _ = flock.Open(c.dirs.Shared, os.O_RDONLY, flock.Shared, 0)
}

func (c *Claim) keep(ctx context.Context) {
	check := time.NewTicker(checkInterval)
	touch := time.NewTicker(touchInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-check.C:
			c.restore()
		case now := <-touch.C:
			for _, name := range pathsOf(c.dirs, c.Text().Job) {
				_ = os.Chtimes(name, now, now) // restore sees to a file that has gone
			}
		}
	}
}

// restore publishes the claim again if its file has gone. After a failure the next check tries again.
func (c *Claim) restore() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.files == nil || slices.EqualFunc(c.files, pathsOf(c.dirs, c.text.Job), flock.IsAt) {
		return
	}
	if MakeSharedDirs(c.dirs) != nil {
		return
	}
	if c.replace(c.text) == nil {
		c.lockSharedDir()
	}
}

func (c *Claim) replace(text hostdir.Claim) error {
	files, err := write(c.dirs, text)
	if err != nil {
		// What was written has taken the place of a live file.
		for i, file := range files {
			c.former = append(c.former, c.files[i])
			c.files[i] = file
		}
		return err
	}
	if text.Job != c.text.Job {
		c.removeFiles()
	}
	c.former = append(c.former, c.files...)
	c.files, c.text = files, text
	return nil
}

// Text returns what the claim says.
func (c *Claim) Text() hostdir.Claim {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.text
}

// Rewrite changes what the claim says, and its name if the job is another. It may drop cards, but must add none.
func (c *Claim) Rewrite(text hostdir.Claim) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.files == nil {
		return errors.New("the claim has been released")
	}
	return c.replace(text)
}

// TieTo makes the claim also live while session has a process, so that it outlasts a supervisor that is killed.
func (c *Claim) TieTo(session proc.Session) error {
	return c.extend(func(text *hostdir.Claim) { text.Session = session.String() })
}

// NoteContainer tells the other logins which processes are the job's.
func (c *Claim) NoteContainer(id string) error {
	return c.extend(func(text *hostdir.Claim) { text.Container = id })
}

// NoteYield tells them that the job will have gone by then.
func (c *Claim) NoteYield(by time.Time) error {
	return c.extend(func(text *hostdir.Claim) { text.YieldsBy = by })
}

// extend appends the line that change adds to the end of the text. That fits in the file's block, also on a full disk.
func (c *Claim) extend(change func(*hostdir.Claim)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	before := c.text.String()
	change(&c.text)
	for _, file := range c.files {
		if _, err := file.WriteString(strings.TrimPrefix(c.text.String(), before)); err != nil {
			return err
		}
	}
	return nil
}

// HandOver calls start, which passes the claim's files to a new process. From then on the claim is
// that process's. If start fails, it is released.
func (c *Claim) HandOver(start func(files []*os.File) error) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	err := start(c.files)
	c.end(err != nil)
	return err
}

// Inherit takes on the claim that HandOver has passed to this process.
func Inherit(dirs hostdir.Dirs, text hostdir.Claim) *Claim {
	var files []*os.File
	for i := range dirs.ClaimDirs() {
		files = append(files, detach.InheritedFile(i))
	}
	return adopt(dirs, text, files)
}

// Release frees the cards. It may be called again.
func (c *Claim) Release() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.end(true)
}

func (c *Claim) end(removeFiles bool) {
	if c.files == nil {
		return
	}
	c.stop()
	if removeFiles {
		c.removeFiles()
	}
	closeAll(slices.Concat(c.former, c.files, []*os.File{c.sharedDir}))
	c.files = nil
}

// IsLive reports whether the job with that id has a live claim.
func IsLive(dirs hostdir.Dirs, id string) bool {
	_, isLive := read(path.Join(dirs.Claims(), id))
	return isLive
}

func read(name string) (text hostdir.Claim, isLive bool) {
	file, _ := sharedfile.Read(name, maxText) // what cannot be read is not live
	text, _ = hostdir.ParseClaim(strings.Split(string(file.Text), "\n"))
	text.IsUnsupervised = !file.IsLocked
	return text, file.IsLocked || proc.ParseSession(text.Session).IsLive()
}

// ReadAll returns the live claims. That is for waiting by: only a probe tells whether a card is free.
func ReadAll(dirs hostdir.Dirs) (claims []hostdir.Claim) {
	for _, name := range list(dirs) {
		if text, isLive := read(name); isLive {
			claims = append(claims, text)
		}
	}
	return hostdir.WithoutCopies(claims)
}

// Locked returns the paths of the claims whose supervisors live.
func Locked(dirs hostdir.Dirs) []string {
	return slices.DeleteFunc(list(dirs), func(name string) bool {
		file, _ := sharedfile.Read(name, 0) // what cannot be read is not locked
		return !file.IsLocked
	})
}

func list(dirs hostdir.Dirs) (paths []string) {
	const most = 10_000
	for _, dir := range dirs.ClaimDirs() {
		paths = append(paths, sharedfile.List(dir, most)...)
	}
	return paths
}
