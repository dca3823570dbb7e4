package compose

import (
	"cmp"
	_ "embed"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed start.sh
	startScript string
	//go:embed survey.sh
	surveyLibrary string
)

// NotebookPort is where a notebook listens inside its container.
const NotebookPort = container.NotebookPort

// A Container is one start of the service.
type Container struct {
	ID, Name string
	Launch   string // shared with the containers that are started with it; "" if there are none
	Script   string // what to list it as running; "" for the project's ScriptName
	GPUs     []int  // indexes
	GPUUUIDs []string

	Port    int    // of the host, that leads to NotebookPort; 0 for none
	Bind    string // the host's address that its ports are on; "" for loopback
	NoPorts bool   // the service's own ports are not published
	Token   string // JUPYTER_TOKEN; "" leaves it alone

	Env []string // NAME=VALUE, over the service's and the project's
	// Node, if not nil, makes it a rank of a job on several hosts, which puts it on the host's network.
	Node *job.Node
}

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

// Script returns the script that starts c and lasts as long as it does, for a
// claim's keeper to run. ParseStart reads its report.
func (d *Deployment) Script(c Container) (sh.Script, error) {
	p := d.project
	name := p.options.Service
	document, service := d.oneOff()

	setEnv(service, slices.Concat(p.options.Env, c.Env))
	if c.Node != nil {
		d.joinHostNetwork(service)
	}
	pin(service, c.GPUUUIDs)
	if seesEveryCard(service) {
		d.warn("%s is privileged or mounts /dev, so only CUDA_VISIBLE_DEVICES holds it to its cards", name)
	}
	if p.script != "" {
		service.set("entrypoint", literals(append([]string{"python3", path.Join(scriptsTarget, p.script)}, p.options.Args...)...))
		service.remove("command")
		// Or Python would hold its output back, and lose it when it is stopped.
		if environment := service.table("environment"); !environment.get("PYTHONUNBUFFERED").exists() {
			environment.set("PYTHONUNBUFFERED", literal("1"))
		}
	} else if len(p.options.Args) > 0 {
		service.set("command", literals(p.options.Args...))
	}
	if c.Token != "" {
		service.table("environment").set("JUPYTER_TOKEN", literal(c.Token))
	}
	var ports []container.PortPair
	if d.CanPublish() && c.Node == nil && !c.NoPorts {
		ports = publish(service, declaredPorts(d.target()), c.Bind, strings.TrimLeft(strconv.Itoa(c.Port), "0"))
	} else if c.Port != 0 {
		service.table("environment").set("JUPYTER_PORT", literal(strconv.Itoa(c.Port)))
	}
	labels := d.labels(c.ID, c.Name, name)
	labels.Launch = cmp.Or(c.Launch, c.ID)
	labels.Script, labels.GPUs, labels.GPUUUIDs = cmp.Or(c.Script, p.ScriptName()), job.JoinIndexes(c.GPUs), strings.Join(c.GPUUUIDs, ",")
	if c.Port != 0 {
		labels.Port = strconv.Itoa(c.Port)
	}
	labels.Ports = container.PortsLabel(ports)
	labels.Node = container.NodeLabel(c.ID, c.Node)
	setLabels(service, labels)

	mainPort := ""
	if len(ports) > 0 {
		mainPort = strconv.Itoa(ports[0].Container) + "/tcp"
	}
	keepTerminal := p.script == "" && (service.get("tty").isTrue() || service.get("stdin_open").isTrue())
	if keepTerminal {
		// "up" would replace a running container of the same service.
		document.get("services").remove(name)
		name += "-" + c.ID
		document.get("services").set(name, service)
		service.set("container_name", scalar("${FLEET_CONTAINER_NAME}"))
	}
	return d.script(sh.Script{Name: "start", Text: docker.NameScript + docker.CardsScript + docker.OutlastScript + surveyLibrary + startScript, Vars: []sh.Var{
		{Name: "job_id", Value: c.ID}, {Name: "name", Value: c.Name}, {Name: "owner", Value: d.person.Owner},
		{Name: "service", Value: name}, {Name: "image", Value: service.get("image").text()},
		{Name: "image_slot", Value: job.Slug(p.options.Service)},
		{Name: "main_port", Value: mainPort},
		{Name: "uuids", Value: labels.GPUUUIDs}, sh.Flag("keep_terminal", keepTerminal), d.networks(p.options.Service),
	}}, document)
}

// A Start is a container that Docker started.
type Start struct {
	ContainerID, Name string
	Port              int    // of the host, that leads to the service's main port; 0 if it declares none
	ExitCode          *int   // set if it ended within a second
	LastLines         string // then, of its output
}

// ParseStart reads the text of a Script's report "started".
func (d *Deployment) ParseStart(text string) Start {
	head, rest, _ := strings.Cut(text, "\n")
	fields := append(strings.Fields(head), "", "", "")
	start := Start{ContainerID: fields[0], Name: fields[1]}
	if code, err := strconv.Atoi(fields[2]); err == nil {
		start.ExitCode = &code
		start.LastLines = d.redact(rest)
		return start
	}
	_, port := cutAtLastColon(strings.TrimSpace(rest))
	start.Port, _ = strconv.Atoi(port)
	return start
}
