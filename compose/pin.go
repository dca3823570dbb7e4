package compose

import (
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/job"
)

// dropGPUs removes every way in which a rendered service asks for cards. It
// returns whether it asked, and the driver's capabilities that it named.
func dropGPUs(service node) (asked bool, capabilities []string) {
	isCard := func(device string) bool {
		host, _, _ := strings.Cut(device, ":")
		return container.IsCardPath(host) || host == "/dev/kfd" || container.IsCDIName(device)
	}
	requests := slices.Concat(
		service.get("deploy", "resources", "reservations").extract("devices", func(request node) bool {
			return container.IsGPURequest(request.get("driver").text(), request.get("capabilities").texts(), request.get("device_ids").texts())
		}),
		service.extract("gpus", func(node) bool { return true }),
	)
	for _, request := range append(requests, service.get("x-fleet-gpus").oneOrMany()...) {
		for _, capability := range request.get("capabilities").texts() {
			if container.IsDriverCapability(capability) && !slices.Contains(capabilities, capability) {
				capabilities = append(capabilities, capability)
			}
		}
	}
	nodes := slices.Concat(
		service.extract("devices", func(device node) bool { return isCard(device.orField("source").text()) }),
		service.extract("volumes", func(volume node) bool { return isCard(mount{volume}.source()) }),
	)
	variable := service.table("environment").get("NVIDIA_VISIBLE_DEVICES")
	declines := variable.exists() && slices.Contains([]string{"", "void", "none"}, variable.text())
	byRuntime := service.get("runtime").text() == "nvidia" && !declines
	byAMDToolkit := dropAMDToolkit(service)
	return len(requests) > 0 || len(nodes) > 0 || byRuntime || byAMDToolkit || variable.exists() && !declines, capabilities
}

// dropAMDToolkit keeps AMD's toolkit from adding cards, and returns whether it would have. AMD cards are given by their nodes.
func dropAMDToolkit(service node) (asked bool) {
	variable := service.table("environment").get("AMD_VISIBLE_DEVICES")
	asked = variable.exists() && !slices.Contains([]string{"", "void", "none"}, variable.text())
	if service.get("runtime").text() == "amd" {
		asked = asked || !variable.exists() // the image may set it
		service.remove("runtime")
	}
	service.table("environment").remove("AMD_VISIBLE_DEVICES")
	return asked
}

// seesEveryCard reports whether Docker shows a service more than it was given.
func seesEveryCard(service node) bool {
	return service.get("privileged").isTrue() ||
		slices.ContainsFunc(service.get("volumes").oneOrMany(), func(n node) bool { return strings.TrimSuffix(mount{n}.source(), "/") == "/dev" })
}

// pin gives service exactly the cards with these UUIDs. An override file cannot
// do that, because Compose adds device requests up.
func pin(service node, uuids []string) {
	_, capabilities := dropGPUs(service)
	environment := service.table("environment")
	// A container numbers its cards from 0, so a host's indexes would hide them.
	environment.remove("CUDA_VISIBLE_DEVICES")
	if seesEveryCard(service) {
		environment.set("CUDA_VISIBLE_DEVICES", literal(strings.Join(uuids, ",")))
	}
	if len(uuids) == 0 {
		environment.set("NVIDIA_VISIBLE_DEVICES", literal("void"))
		return
	}
	environment.set("NVIDIA_VISIBLE_DEVICES", literal(strings.Join(uuids, ",")))
	request := mapping()
	request.set("driver", literal("nvidia"))
	request.set("device_ids", literals(uuids...))
	request.set("capabilities", literals(append([]string{"gpu"}, capabilities...)...))
	service.table("deploy", "resources", "reservations").add("devices", request)
}

func (d *Deployment) labels(id, name, service string) container.Labels {
	return container.LabelsOf(job.Job{ID: id, Name: name, Project: d.project.options.Name, Service: service}, d.person)
}

func setLabels(service node, labels container.Labels) {
	pairs := labels.Pairs()
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		service.table("labels").set(key, literal(pairs[key]))
	}
}
