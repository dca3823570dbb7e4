//go:build linux

package stage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

const (
	// cleanTimeout is how long a new stage waits for a clean of its project.
	cleanTimeout = 2 * time.Minute
	// visitTimeout is how long the end of a stage waits for the starts and builds in it.
	visitTimeout = 25 * time.Second
)

// A Stage lasts until End, or until its process dies and a later look at the host sweeps it away.
type Stage struct {
	job.Stage
	dirs                   hostdir.Dirs
	projectLock, stageLock *os.File
}

// Create makes the stage with that id for the project named key.
func Create(dirs hostdir.Dirs, key, id string) (_ *Stage, err error) {
	s := &Stage{Stage: job.NewStage(dirs.Host, key, id), dirs: dirs}
	if err := os.MkdirAll(s.ProjectDir, 0o700); err != nil {
		return nil, err
	}
	s.projectLock, err = flock.Open(path.Join(s.ProjectDir, "lock"), os.O_RDWR|os.O_CREATE, flock.Shared, cleanTimeout)
	if errors.Is(err, flock.ErrHeld) {
		return nil, fmt.Errorf("%s is being cleaned", s.ProjectDir)
	} else if err != nil {
		return nil, err
	}
	// A stage gets its name only once it is locked, or a sweep could end it.
	draft := path.Join(path.Dir(s.Dir), "."+id)
	if err := s.fill(draft, key); err != nil {
		s.unlock()
		_ = os.RemoveAll(draft)
		return nil, err
	}
	return s, nil
}

func (s *Stage) fill(draft, key string) (err error) {
	for _, dir := range []string{
		path.Join(s.ProjectDir, "store", "config"), path.Join(s.ProjectDir, "store", "files"), path.Join(s.ProjectDir, "outputs"),
		path.Join(draft, "src"), path.Join(draft, "build"), path.Join(draft, "linked"), path.Join(draft, "copied"),
	} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := writeIn(s.ProjectDir, tidyLock, ""); err != nil {
		return err
	}
	if err := writeIn(draft, "project", key+"\n"); err != nil {
		return err
	}
	s.stageLock, err = flock.Open(path.Join(draft, "lock"), os.O_RDWR|os.O_CREATE, flock.Shared, 0)
	if err != nil {
		return err
	}
	return os.Rename(draft, s.Dir)
}

func (s *Stage) unlock() {
	_ = s.stageLock.Close()
	_ = s.projectLock.Close()
}

// End removes the stage with its secrets, and whatever else no job uses.
func (s *Stage) End() error {
	_ = flock.Lock(s.stageLock, flock.Exclusive, visitTimeout) // a visit that lasts longer loses its files
	s.unlock()
	err := callShell(s.dirs, "end_stage", s.Dir)
	tidyIfUnused(s.Stage)
	return err
}

// NoteBuilt has the end of the stage prune the project's images, and remove these containers of a build.
func NoteBuilt(s job.Stage, containers ...string) error {
	list, err := os.OpenFile(path.Join(s.ProjectDir, "built"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, id := range containers {
		text.WriteString(id + "\n")
	}
	_, err = list.WriteString(text.String())
	return errors.Join(err, list.Close())
}

// PruneImages removes the images that the project's builds have left over, unless a launch is under way.
func PruneImages(dirs hostdir.Dirs, s job.Stage) error {
	return callShell(dirs, "prune_images", s.ProjectDir)
}

// callShell runs a function of host.sh. Commands that only look at a host need those too, and have no helper.
func callShell(dirs hostdir.Dirs, function, argument string) error {
	script := hostdir.Script(dirs.Remote, sh.Script{Text: `host_dir=$1; "$2" "$3"; exit 0`, Args: []string{dirs.Host, function, argument}})
	shell := exec.CommandContext(context.Background(), "/bin/sh")
	shell.Stdin = strings.NewReader("{\n" + script.Source() + "} </dev/null\n")
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // the end of the client's session must not cut it short
	return shell.Run()
}
