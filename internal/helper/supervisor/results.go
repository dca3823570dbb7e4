//go:build linux

package supervisor

import (
	"fmt"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// Results are a job's own folders, for as long as it may write to them.
type Results struct {
	folders []string
	// locks keep a folder that is still empty from being removed under a job that reads it.
	locks []*os.File
}

// OpenResults makes the job's folders, and returns the job with them among its variables and mounts.
func OpenResults(dirs hostdir.Dirs, spec job.Spec) (job.Spec, *Results, error) {
	if !spec.HasResults() {
		return spec, new(Results), nil
	}
	own := spec.ResultsIn(dirs.Projects())
	results := &Results{folders: own.Folders()}
	for _, folder := range results.folders {
		if err := results.make(folder, spec.InContainer()); err != nil {
			results.Close()
			return spec, nil, fmt.Errorf("cannot make the job's folders: %w", err)
		}
	}
	spec.Folders = slices.Concat(spec.Folders, results.folders)
	switch {
	case spec.Container != nil:
		env, volumes := own.InContainer()
		container := *spec.Container
		container.Volumes = slices.Concat(container.Volumes, volumes)
		spec.Container, spec.Env = &container, slices.Concat(spec.Env, env)
	case spec.Compose == nil: // a document has them already
		spec.Env = slices.Concat(spec.Env, own.Env())
	}
	return spec, results, nil
}

func (r *Results) make(folder string, isForContainer bool) error {
	if err := os.MkdirAll(path.Dir(folder), 0o700); err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	if lock, err := flock.Open(folder, os.O_RDONLY, flock.Shared, stopInterval); err == nil {
		r.locks = append(r.locks, lock)
	}
	if isForContainer {
		return os.Chmod(folder, 0o777) // it may run as any user; the folders above keep other logins out
	}
	return nil
}

// Close removes the folders that are empty, unless another job has them.
func (r *Results) Close() {
	for _, lock := range r.locks {
		if flock.Lock(lock, flock.Exclusive, 0) == nil {
			_ = syscall.Rmdir(lock.Name()) // fails if the job has written anything
		}
		lock.Close()
	}
}
