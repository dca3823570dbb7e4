package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
)

// needs returns the services that one names as its own dependencies.
func needs(service node) []string {
	names := service.get("depends_on").keys()
	for _, link := range service.get("links").texts() {
		name, _, _ := strings.Cut(link, ":")
		names = append(names, name)
	}
	for _, key := range []string{"network_mode", "ipc", "pid"} {
		if name, ok := strings.CutPrefix(service.get(key).text(), "service:"); ok {
			names = append(names, name)
		}
	}
	for _, from := range service.get("volumes_from").texts() {
		if name, _, _ := strings.Cut(strings.TrimPrefix(from, "service:"), ":"); name != "container" {
			names = append(names, name)
		}
	}
	return names
}

// closure returns first, and the services that next leads to from them.
func (d *Deployment) closure(first []string, next func(node) []string) []string {
	found := slices.Clone(first)
	for i := 0; i < len(found); i++ {
		for _, name := range next(d.service(found[i])) {
			if !slices.Contains(found, name) && d.service(name).exists() {
				found = append(found, name)
			}
		}
	}
	return found
}

// narrow drops the services that the target does not need, and keeps the others from the cards.
func (d *Deployment) narrow() error {
	options := d.project.options
	if options.NoDeps {
		d.target().remove("depends_on", "links")
	}
	needed := d.closure([]string{options.Service}, needs)
	if !options.NoDeps {
		d.dependencies = needed[1:]
	}
	kept := d.closure(needed, func(service node) []string { return append(needs(service), d.imageSources(service)...) })
	for _, name := range d.document.get("services").keys() {
		d.service(name).remove("profiles")
		if !slices.Contains(kept, name) {
			d.document.get("services").remove(name)
		}
	}
	for _, name := range d.dependencies {
		service := d.service(name)
		if asked, _ := dropGPUs(service.clone()); asked || slices.Contains(d.project.source.withGPUsKey, name) {
			return hint.With(fmt.Errorf("%s depends on %s, which asks for GPUs of its own", options.Service, name),
				"pass --no-deps and deploy %s by itself, or take the GPUs out of it", name)
		}
		// CUDA images ask for all cards by this variable, and a default nvidia runtime obeys.
		service.table("environment").set("NVIDIA_VISIBLE_DEVICES", literal("void"))
		if !service.get("scale").exists() && !service.get("deploy", "replicas").exists() {
			container := cmp.Or(service.get("container_name").text(), d.composeProject()+"_"+name)
			service.set("container_name", literal(container))
			setLabels(service, d.labels(job.NewID(), container, name))
		}
	}
	return nil
}

// StartDependencies starts the services that the target depends on, and waits
// until they are as it wants them.
func (d *Deployment) StartDependencies(ctx context.Context) error {
	if len(d.dependencies) == 0 {
		return nil
	}
	call, err := d.callOn(d.document)
	if err != nil {
		return err
	}
	call.Networks = d.networkNames(d.dependencies...)
	order := protocol.Dependencies{Project: call, Services: d.dependencies}
	for name, dependency := range d.target().get("depends_on").pairs() {
		switch dependency.get("condition").text() {
		case "service_healthy":
			order.Healthy = append(order.Healthy, name)
		case "service_completed_successfully":
			order.Completed = append(order.Completed, name)
		}
	}
	// No supervisor tells when a dependency has ended.
	if slices.ContainsFunc(d.dependencies, d.mountsFrozenFiles) {
		if err := d.stage.Keep(ctx, "", ""); err != nil {
			return err
		}
	}
	started, err := d.stage.StartDependencies(ctx, order)
	if err != nil {
		return err
	}
	for _, name := range d.dependencies {
		current := d.service(name).get("image").text()
		if slices.ContainsFunc(started.Running[name], func(image string) bool { return image != current }) {
			d.warn("%s still runs its earlier image, since jobs may use it; 'fleet stop %[1]s' lets the next deploy renew it", name)
		}
	}
	if strings.Contains(string(started.Failure), "['ContainerConfig']") {
		return hint.With(errors.New("the host's Compose 1 cannot renew a dependency with an anonymous volume on this Docker"),
			"install Compose 2 or later on the host, or give that volume a name in the compose file, where it starts empty")
	}
	if started.Failure != "" {
		output := d.Redact(lastLines(strings.Split(string(started.Failure), "\n")))
		return hint.With(fmt.Errorf("the dependencies did not start:\n%s", output), "correct that, or pass --no-deps")
	}
	return nil
}

func (d *Deployment) mountsFrozenFiles(service string) bool {
	return slices.ContainsFunc(d.service(service).get("volumes").oneOrMany(), func(volume node) bool {
		_, isFrozen := d.project.fromHost(d.stage.FrozenDir(), mount{volume}.source())
		return isFrozen
	})
}

// networkNames returns the Docker networks that services join.
func (d *Deployment) networkNames(services ...string) []string {
	var names []string
	for _, name := range services {
		service := d.service(name)
		keys := service.get("networks").keys()
		if len(keys) == 0 && !service.get("network_mode").is(yaml.ScalarNode) {
			keys = []string{"default"}
		}
		for _, key := range keys {
			names = append(names, cmp.Or(d.document.get("networks", key, "name").text(), d.composeProject()+"_"+key))
		}
	}
	return names
}
