//go:build linux

package supervisor

import (
	"fmt"

	"github.com/fleet/fleet/internal/helper/runtime"
	"github.com/fleet/fleet/internal/helper/runtime/apptainer"
	"github.com/fleet/fleet/internal/helper/runtime/compose"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/runtime/podman"
	"github.com/fleet/fleet/internal/helper/runtime/process"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// runtimes has an entry for each way to run a job.
var runtimes = map[string]runtime.New{
	job.RuntimeProcess:   process.New,
	job.RuntimeDocker:    docker.New,
	job.RuntimePodman:    podman.New,
	job.RuntimeApptainer: apptainer.New,
	job.RuntimeCompose:   compose.New,
}

// RuntimeOf returns the runtime of a placed job. In a process that did not start the job,
// its Wait tells how one ended whose supervisor has died.
func RuntimeOf(dirs hostdir.Dirs, spec job.Spec) (runtime.Runtime, error) {
	newRuntime, isKnown := runtimes[spec.Runtime]
	if !isKnown {
		return nil, fmt.Errorf("this fleet has no runtime %q", spec.Runtime)
	}
	return newRuntime(dirs, spec), nil
}
