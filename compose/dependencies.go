package compose

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed dependencies.sh
var dependenciesScript string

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
	var conditions []string
	for name, dependency := range d.target().get("depends_on").pairs() {
		switch dependency.get("condition").text() {
		case "service_healthy":
			conditions = append(conditions, name+":healthy")
		case "service_completed_successfully":
			conditions = append(conditions, name+":completed")
		}
	}
	script, err := d.script(sh.Script{
		Name: "starting dependencies", Text: dependenciesScript, Args: d.dependencies, Timeout: 30 * time.Minute,
		Vars: []sh.Var{{Name: "conditions", Value: strings.Join(conditions, " ")}, d.networks(d.dependencies...)},
	}, d.document)
	if err != nil {
		return err
	}
	kept, err := d.stage.Host.Run(ctx, script)
	for line := range strings.Lines(string(kept)) {
		if name, image, _ := strings.Cut(strings.TrimSpace(line), " "); image != d.service(name).get("image").text() {
			d.warn("%s still runs its earlier image, since jobs may use it; 'fleet stop %[1]s' lets the next deploy renew it", name)
		}
	}
	if exit := new(remote.ExitError); errors.As(err, &exit) {
		return hint.With(fmt.Errorf("the dependencies did not start:\n%s", d.redact(lastLines(strings.Split(exit.Stderr, "\n")))),
			"correct that, or pass --no-deps")
	}
	return err
}

// networks names the Docker networks that services join, for with_networks.
func (d *Deployment) networks(services ...string) sh.Var {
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
	return sh.Var{Name: "networks", Value: strings.Join(names, " ")}
}
