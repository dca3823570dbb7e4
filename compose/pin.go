package compose

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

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

// pin takes the service's own cards away, and marks the places where the host puts those that the job gets.
// An override file cannot do that, because Compose adds device requests up.
func pin(service node) job.ComposeCards {
	_, capabilities := dropGPUs(service)
	environment := service.table("environment")
	// A container numbers its cards from 0, so a host's indexes would hide them.
	environment.remove(slices.DeleteFunc(slices.Clone(job.CardVariables), isCardOrder)...)
	environment.Style = 0
	environment.Content = append(environment.Content, cardsMark(job.MarkVariables).Node, literal("").Node)
	addMark(service.table("deploy", "resources", "reservations"), "devices", job.MarkRequest)
	addMark(service, "devices", job.MarkDevices)
	addMark(service, "group_add", job.MarkGroups)
	return job.ComposeCards{Capabilities: capabilities, SeesEveryCard: seesEveryCard(service)}
}

func isCardOrder(variable string) bool { return variable == "CUDA_DEVICE_ORDER" }

func cardsMark(name string) node {
	mark := literal(job.Placeholder(name))
	mark.Style = yaml.DoubleQuotedStyle
	return mark
}

// addMark ends a list with a mark. In brackets, it is still a list when the host puts nothing there.
func addMark(parent node, key, name string) {
	parent.add(key, cardsMark(name))
	parent.get(key).Style = yaml.FlowStyle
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
