package doctor

import (
	"context"
	"strings"

	"github.com/fleet/fleet/internal/engine"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// checkDockerOrStandIn finds no fault with a Docker that the login may not use, if it has another engine.
func (c *checker) checkDockerOrStandIn(ctx context.Context) Check {
	check := c.checkDocker(ctx)
	if check.State == OK || c.connectErr != nil {
		return check
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	c.standIn, c.troubles, _ = engine.Look(ctx, c.conn) // Docker's check tells of a host that hangs
	if c.standIn.IsDocker() || check.State == Absent {
		return check
	}
	return warning(check.Err.Error()+", so services, builds and rollouts cannot run", hint.Of(check.Err))
}

// checkEngine is for a host that runs its images with another engine than Docker.
func (c *checker) checkEngine(ctx context.Context) Check {
	switch {
	case c.standIn.Runtime != "" && !c.standIn.IsDocker():
	case len(c.troubles) > 0:
		return failure(strings.Join(c.troubles, ", and "), "have the host's admin repair that")
	default:
		return Check{State: Skipped}
	}
	const look = `echo "version $("$1" --version || singularity --version)"; ! grep -qsr nvidia.com/gpu /etc/cdi /var/run/cdi || echo cdi yes`
	found, err := c.ask(ctx, look, c.standIn.Runtime)
	if err != nil {
		return checkOf(err)
	}
	check := checkOf(nil)
	if c.standIn.Runtime == job.RuntimePodman && c.hasCards && found.First("cdi") == "" {
		check = failure("Podman cannot give a container an NVIDIA card, since no CDI file names one",
			"have the host's admin run 'sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml'")
	}
	check.Found = strings.TrimSpace(c.standIn.Name() + " " + versionNumber.FindString(found.First("version")))
	return check
}
