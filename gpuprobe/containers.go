package gpuprobe

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const abandonedAfter = time.Minute

// Monitors see every card and use none.
var knownMonitors = []string{
	"*dcgm*", "*nvidia*exporter*", "*gpu*exporter*", "*node?exporter*", "*cadvisor*", "*netdata*", "*telegraf*",
	"*glances*", "*nvitop*", "*nvtop*", "*gpustat*", "*device-plugin*", "*gpu-feature-discovery*", "*datadog*agent*",
	"*device-metrics-exporter*",
}

func (cl *classifier) weighInventory(areProcessesUnseen bool) {
	if cl.inventory.Doubt != "" {
		cl.markAllUnknown(cl.inventory.Doubt)
	}
	if cl.inventory.IsDenied {
		if areProcessesUnseen {
			cl.markAllUnknown("neither nvidia-smi nor Docker can be asked")
		}
		cl.warn(cl.host.login + " may not use Docker: processes and claims decide, and idle containers are not seen")
	}
}

// addContainers returns the ids of the jobs that it showed as containers.
func (cl *classifier) addContainers() (shown []string) {
	cl.inventory.Containers = append(cl.inventory.Containers, slices.DeleteFunc(cl.inventory.Others, cl.isClaimed)...)
	for _, container := range cl.inventory.Containers {
		if !cl.mayHold(container) {
			continue
		}
		cl.snapshot.Names = append(cl.snapshot.Names, container.Name)
		for _, bindings := range container.Ports {
			for _, binding := range bindings {
				if port := driver.Number(binding.HostPort); port != nil {
					cl.snapshot.Ports = append(cl.snapshot.Ports, *port)
				}
			}
		}
		if !container.Managed() && cl.ignored(container) {
			continue
		}
		if container.HasHiddenCards() {
			cl.warn("cannot see which cards container " + container.Name + " has: it holds only those that it computes on")
		}
		shown = append(shown, container.JobID())
		grant := container.Grant()
		for _, c := range cl.cards {
			switch {
			case c.isGranted(grant):
				c.hold(Holder{Container, container.Name, cl.inventory.UserOf(container), container.Started})
				c.addTenant(container.JobID())
				c.containerJobs = append(c.containerJobs, container.JobID())
			case c.mayBeGranted(grant):
				c.unread = cmp.Or(c.unread, "cannot tell which cards container "+container.Name+" has")
			}
		}
	}
	return shown
}

// isClaimed reports whether a container whose labels cannot be read is a job of fleet's, for which its claim speaks.
func (cl *classifier) isClaimed(container *container.Container) bool {
	return slices.ContainsFunc(cl.claims, func(claim hostdir.Claim) bool {
		attempt, hasItsName := strings.CutPrefix(container.Name, claim.Name+".")
		return claim.Container == container.ID || hasItsName && job.IsID(attempt)
	})
}

func (cl *classifier) mayHold(container *container.Container) bool {
	switch container.Status {
	case "exited", "dead", "removing":
		return false
	case "created":
		// A dependency has no claim, and may wait long for its own dependencies.
		if labels := container.Labels; !container.Managed() || labels.GPUUUIDs == "" && labels.Script == "" {
			return false
		}
		claimed := slices.ContainsFunc(cl.claims, func(c hostdir.Claim) bool { return c.Job == container.Labels.Job })
		if !claimed && cl.host.now.Sub(container.Created) > abandonedAfter {
			cl.snapshot.Abandoned = append(cl.snapshot.Abandoned, container.ID)
			return false
		}
	}
	return true
}

func (cl *classifier) ignored(container *container.Container) bool {
	// A star in a pattern also spans the slashes of an image's name.
	flat := strings.NewReplacer("/", "\x00").Replace
	return slices.ContainsFunc(cl.options.ignoredContainers(), func(pattern string) bool {
		byName, _ := path.Match(pattern, container.Name)
		byImage, _ := path.Match(flat(pattern), flat(container.Image))
		return byName || byImage
	})
}
