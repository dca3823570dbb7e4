//go:build linux

// Package claim holds cards for a job, by a locked file that every login can read. docs/protocol.md has the rules.
package claim

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/proc"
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
	file      *os.File   // nil once it has ended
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
	return hostdir.Claim{Job: spec.ID, Name: given.Name, User: spec.Person.Owner, GPUUUIDs: uuids, Port: given.Port}
}

// Publish makes a claim. Call it under the launch lock.
func Publish(dirs hostdir.Dirs, text hostdir.Claim) (*Claim, error) {
	file, err := write(dirs, text)
	if err != nil {
		return nil, err
	}
	return Adopt(dirs, text, file), nil
}

// Adopt takes on a claim whose file another process has passed on; see HandOver.
func Adopt(dirs hostdir.Dirs, text hostdir.Claim, file *os.File) *Claim {
	ctx, stop := context.WithCancel(context.Background())
	c := &Claim{dirs: dirs, stop: stop, text: text, file: file}
	c.lockSharedDir()
	go c.keep(ctx)
	return c
}

// write publishes a locked file, in the place of any that has its name.
func write(dirs hostdir.Dirs, text hostdir.Claim) (*os.File, error) {
	hidden := path.Join(dirs.Claims(), "."+text.Job+"."+job.NewID())
	file, err := flock.Open(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, flock.Exclusive, 0)
	if err != nil {
		return nil, err
	}
	err = file.Chmod(0o644)
	if err == nil {
		_, err = file.WriteString(text.String())
	}
	if err == nil {
		err = os.Rename(hidden, path.Join(dirs.Claims(), text.Job))
	}
	if err != nil {
		os.Remove(hidden)
		file.Close()
		return nil, err
	}
	return file, nil
}

func (c *Claim) path() string { return path.Join(c.dirs.Claims(), c.text.Job) }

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
			_ = os.Chtimes(path.Join(c.dirs.Claims(), c.Text().Job), now, now) // restore sees to a file that has gone
		}
	}
}

// restore publishes the claim again if its file has gone. After a failure the next check tries again.
func (c *Claim) restore() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.file == nil || flock.IsAt(c.file, c.path()) || MakeSharedDirs(c.dirs) != nil {
		return
	}
	if c.replace(c.text) == nil {
		c.lockSharedDir()
	}
}

func (c *Claim) replace(text hostdir.Claim) error {
	file, err := write(c.dirs, text)
	if err != nil {
		return err
	}
	if text.Job != c.text.Job {
		os.Remove(c.path())
	}
	c.former = append(c.former, c.file)
	c.file, c.text = file, text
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
	return c.replace(text)
}

// TieTo makes the claim also live while session has a process, so that it outlasts a supervisor that is killed.
func (c *Claim) TieTo(session proc.Session) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	before := c.text.String()
	c.text.Session = session.String()
	// An added line fits in the file's block, also on a full disk.
	_, err := c.file.WriteString(strings.TrimPrefix(c.text.String(), before))
	return err
}

// HandOver calls start, which passes the claim's file to a new process. From then on the claim is
// that process's. If start fails, it is released.
func (c *Claim) HandOver(start func(file *os.File) error) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	err := start(c.file)
	c.end(err != nil)
	return err
}

// Release frees the cards. It may be called again.
func (c *Claim) Release() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.end(true)
}

func (c *Claim) end(removeFile bool) {
	if c.file == nil {
		return
	}
	c.stop()
	if removeFile {
		os.Remove(c.path())
	}
	for _, file := range append(c.former, c.file, c.sharedDir) {
		file.Close()
	}
	c.file = nil
}

// IsLive reports whether the job with that id has a live claim.
func IsLive(dirs hostdir.Dirs, id string) bool {
	file, err := flock.Open(path.Join(dirs.Claims(), id), os.O_RDONLY, flock.Shared, 0)
	if err != nil {
		return errors.Is(err, flock.ErrHeld)
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxText))
	text, _ := hostdir.ParseClaim(strings.Split(string(content), "\n"))
	return proc.ParseSession(text.Session).IsLive()
}
