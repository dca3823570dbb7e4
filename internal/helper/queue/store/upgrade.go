//go:build linux

package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// A spool of version 1 has the same records, but its tasks, its worker and its runners are sh.
// Its runners may still run after an upgrade. They end their tasks by themselves, under these locks on local disk.
const (
	oldSpoolLock  = "spool"
	oldWorkerLock = "worker"

	oldSettingsFile = "settings"
	// endOldWorker is a line for that file, which the worker reads as sh before each turn. Runners read it too.
	endOldWorker = `[ "$role" != work ] || exit 0` + "\n"

	oldClientTimeout = 10 * time.Second
	oldWorkerTimeout = 40 * time.Second
)

// IsOld reports whether the spool is still of version 1.
func (s *Spool) IsOld() bool {
	version, _, err := s.readID()
	return err == nil && version < spool.Version
}

// Upgrade ends the old worker, makes older clients refuse the spool, and cancels its waiting entries as outdated.
// The caller must not have a ClientLock. program is as for Configure: old runners start a worker by it.
func (s *Spool) Upgrade(program string) error {
	if err := s.makeLocalDir(); err != nil {
		return err
	}
	clients, err := s.lockWhileOld(s.localPath(), oldClientTimeout)
	if err != nil {
		return hint.With(errors.New("an older fleet is following this batch"),
			"end that command, which leaves the tasks running, and run this one again")
	}
	if clients == nil {
		return nil
	}
	defer clients.Close()

	if exists(s.path(oldSettingsFile)) {
		if err := appendText(s.path(oldSettingsFile), endOldWorker); err != nil {
			return err
		}
	}
	s.Wake()
	worker, err := lockPath(s.localPath(oldWorkerLock), flock.Exclusive, oldWorkerTimeout)
	if err != nil {
		return hint.With(errors.New("the worker that an older fleet has started for this batch has not ended yet"), "run the command again")
	}
	defer worker.Close()

	return s.Locked(func() error {
		if err := s.update(programFile, program); err != nil {
			return err
		}
		if err := s.update(idFile, idText(s.ID)); err != nil {
			return err
		}
		return s.eachEntry(queueDir, func(entry spool.Entry) bool {
			_ = s.Cancel(entry, spool.OutdatedLine) // the worker does so with those that are left
			return true
		})
	})
}

// lockWhileOld waits for an exclusive lock. It returns nil if another client has upgraded the spool meanwhile.
func (s *Spool) lockWhileOld(name string, timeout time.Duration) (*os.File, error) {
	deadline := time.Now().Add(timeout)
	for {
		lock, err := lockPath(name, flock.Exclusive, probeTimeout)
		if !s.IsOld() {
			if err == nil {
				lock.Close()
			}
			return nil, nil //nolint:nilnil // there is nothing left to do
		}
		if err == nil || time.Now().After(deadline) {
			return lock, err
		}
	}
}

func (s *Spool) oldRunnersPhase(run Run) Phase {
	switch {
	case !isLocked(s.localPath(run.Job)):
		return Abandoned
	case exists(s.localPath(run.Job + ".over")):
		return Gathering
	}
	return Computing
}

func (s *Spool) forgetOldRunner(run Run) {
	_ = os.Remove(s.localPath(run.Job)) // there mostly is none
	_ = os.Remove(s.localPath(run.Job + ".over"))
}

func isOldTask(text []byte) bool { return bytes.HasPrefix(text, []byte("# ")) }

// readOldTask has sh read the variables of a task whose old runner has died.
func (s *Spool) readOldTask(run Run) (job.Spec, error) {
	const script = `job_id=$2 frozen=$3 task_work='' task_kind='' task_shares=''
		. "$1"
		printf '%s\0' "$task_kind" "$task_folder" "$task_workdir" "$task_outputs" "$task_shares" "$task_work"`
	out, err := exec.Command("sh", "-c", script, "sh", s.runPath(run), run.Job,
		s.Code(run.Entry.CodeID).Frozen).Output() //nolint:noctx // it only sets variables
	values := strings.Split(string(out), "\x00")
	if err != nil || len(values) != 7 {
		return job.Spec{}, fmt.Errorf("%w: cannot read %s", ErrOutdated, s.runPath(run))
	}
	kind, folder, workdir, outputs, shares, work := values[0], values[1], values[2], values[3], values[4], values[5]
	spec := job.Spec{
		Version: job.SpecVersion,
		ID:      run.Job,
		Runtime: job.RuntimeProcess,
		Task:    &job.Task{Folder: job.Text(folder), Workdir: job.Text(workdir), Outputs: job.Text(outputs)},
	}
	if shares != "" {
		spec.Task.Shared = &job.SharedFolder{Dir: job.Text(work)}
	}
	if kind == "container" || kind == "service" {
		spec.Runtime, spec.Container = job.RuntimeDocker, new(job.Container)
	}
	return spec, nil
}
