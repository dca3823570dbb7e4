package compose

import (
	"strings"
)

// CanPublish reports whether the service has a network of its own to publish a port from.
func (d *Deployment) CanPublish() bool {
	mode := d.target().get("network_mode").text()
	return mode != "host" && mode != "none" && !strings.Contains(mode, ":")
}

// OnHostNetwork reports whether the service listens on the host's own addresses.
func (d *Deployment) OnHostNetwork() bool { return d.target().get("network_mode").text() == "host" }

// Token returns the JUPYTER_TOKEN that the project or Options.Env sets, or "".
func (d *Deployment) Token() string {
	service := d.target().clone()
	setEnv(service, d.project.options.Env)
	return service.get("environment", "JUPYTER_TOKEN").text()
}

func setEnv(service node, entries []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		service.table("environment").set(name, literal(value))
	}
}

// oneOff returns a copy of the project, and in it the target as a single container that runs once.
func (d *Deployment) oneOff() (document, service node) {
	document = d.document.clone()
	service = document.get("services", d.project.options.Service)
	service.remove("container_name", "ports", "restart", "scale", "depends_on")
	service.get("deploy").remove("replicas", "restart_policy")
	return document, service
}

// joinHostNetwork lets ranks reach each other on whatever ports they choose.
func (d *Deployment) joinHostNetwork(service node) {
	if len(d.dependencies) > 0 && !d.OnHostNetwork() {
		d.warn("a rank is on the host's network, so it reaches %s by a published port, and not by name", strings.Join(d.dependencies, " and "))
	}
	service.remove("networks", "links", "external_links", "mac_address", "hostname")
	service.set("network_mode", literal("host"))
}
