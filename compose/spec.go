package compose

import (
	"path"
	"slices"
	"strconv"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/job"
)

// A Run is what one job adds to the service, besides what its Spec says.
type Run struct {
	Volumes []string // SOURCE:TARGET[:MODE], in the place of the service's own at those targets

	Bind    string // the host's address that its ports are on; "" for loopback
	NoPorts bool   // the service's own ports are not published
	Token   string // JUPYTER_TOKEN; "" leaves it alone
}

// Spec returns spec as one container of the service. Its Env, Command and Dir are laid over the service's own,
// and go into the document. A port in its Needs leads to the notebook's. Any of these may hold a job.Placeholder.
func (d *Deployment) Spec(spec job.Spec, run Run) (job.Spec, error) {
	p := d.project
	if spec.Task == nil && spec.MayStartLater() {
		if err := d.checkLaterStart(); err != nil {
			return spec, err
		}
	}
	document, service := d.oneOff()
	if spec.Task == nil {
		spec.Stage = d.stage.Spec(job.Slug(p.options.Service))
		env, volumes := spec.ResultsIn(spec.Stage.Projects()).InContainer()
		spec.Env, run.Volumes = slices.Concat(spec.Env, env), slices.Concat(run.Volumes, volumes)
	}
	assigned := []string{
		"FLEET_GPUS=" + job.Placeholder(job.VariableGPUs),
		"FLEET_GPU_UUIDS=" + job.Placeholder(job.VariableGPUUUIDs),
		job.PortVariable + "=" + job.Placeholder(job.VariableJobPort),
	}
	setEnv(service, slices.Concat(spec.Terminal.Env(), p.options.Env, spec.Env, assigned))
	if run.Token != "" {
		service.table("environment").set("JUPYTER_TOKEN", literal(run.Token))
	}
	d.setCommand(service, spec)
	for _, volume := range run.Volumes {
		added := mount{literal(volume)}
		service.extract("volumes", func(n node) bool { return mount{n}.target() == added.target() })
		service.add("volumes", added.node)
	}
	cards := pin(service)
	if cards.SeesEveryCard {
		d.warn("%s is privileged or mounts /dev, so only CUDA_VISIBLE_DEVICES holds it to its cards", p.options.Service)
	}
	labels := placedLabels(spec)
	ports := d.setNetwork(service, spec, run)
	labels.Ports = container.PortsLabel(ports)
	if len(ports) == 0 && !hasNotebookPort(spec) {
		labels.Ports = container.PortsLabel(tcpPairs(declaredPorts(d.target()))) // a tunnel reaches them unpublished
	}
	setLabels(service, labels)
	capLog(service)

	result := d.call()
	result.Made = d.made(spec, run)
	result.Networks = d.networkNames(p.options.Service)
	result.Cards = cards
	result.Service = p.options.Service
	result.Image = service.get("image").text()
	result.SeesEveryCard = seesEveryCard(service)
	if len(ports) > 0 {
		result.MainPort = strconv.Itoa(ports[0].Container) + "/tcp"
	}
	if spec.Task != nil {
		service.remove("tty", "stdin_open")
	}
	if spec.Terminal != nil {
		service.set("tty", yes())
		service.set("stdin_open", yes())
	}
	if signal := spec.Terminal.StopSignal(); signal != "" {
		service.set("stop_signal", literal(signal))
	}
	if spec.MayStartLater() {
		// It starts when the stage has gone, and the document has no relative path.
		result.Dir = "/"
		result.EnvFile = ""
		result.Variables = p.source.startVariables()
	}
	if p.script == "" && (service.get("tty").isTrue() || service.get("stdin_open").isTrue()) {
		// "up" would replace a running container of the same service.
		document.get("services").remove(result.Service)
		result.Service += "-" + spec.ID
		result.KeepTerminal = true
		document.get("services").set(result.Service, service)
		service.set("container_name", literal(job.Placeholder(job.VariableContainerName)))
	}

	var err error
	result.Document, err = encodeProject(document)
	if err != nil {
		return spec, err
	}
	spec.Runtime = job.RuntimeCompose
	spec.Compose = &result
	spec.Env = nil
	return spec, nil
}

func (d *Deployment) setCommand(service node, spec job.Spec) {
	p := d.project
	if spec.Dir != "" {
		service.set("working_dir", literal(string(spec.Dir)))
	}
	switch {
	case len(spec.Command) > 0:
		service.set("command", literals(spec.Command...))
	case p.script != "":
		service.set("entrypoint", literals(append([]string{"python3", path.Join(scriptsTarget, p.script)}, p.options.Args...)...))
		service.remove("command")
		// Or Python would hold its output back, and lose it when it is stopped.
		if environment := service.table("environment"); !environment.get("PYTHONUNBUFFERED").exists() {
			environment.set("PYTHONUNBUFFERED", literal("1"))
		}
	case len(p.options.Args) > 0:
		service.set("command", literals(p.options.Args...))
	}
}

func hasNotebookPort(spec job.Spec) bool { return spec.Needs.Port != nil && spec.Node == nil }

func placedLabels(spec job.Spec) container.Labels {
	labels := container.LabelsOfSpec(spec)
	labels.Job = job.Placeholder(job.VariableID)
	labels.Launch = job.Placeholder(job.VariableLaunch)
	labels.Name = job.Placeholder(job.VariableName)
	labels.GPUs = job.Placeholder(job.VariableGPUs)
	labels.GPUUUIDs = job.Placeholder(job.VariableGPUUUIDs)
	if hasNotebookPort(spec) {
		labels.Port = job.Placeholder(job.VariablePort)
	}
	return labels
}

// setNetwork returns the TCP ports that it has published, the main one first.
func (d *Deployment) setNetwork(service node, spec job.Spec, run Run) []container.PortPair {
	notebookPort := ""
	if hasNotebookPort(spec) {
		notebookPort = job.Placeholder(job.VariablePort)
	}
	switch {
	case spec.Node != nil:
		d.joinHostNetwork(service)
	case d.CanPublish() && !run.NoPorts && spec.Task == nil:
		return publish(service, declaredPorts(d.target()), run.Bind, notebookPort)
	case notebookPort != "":
		service.table("environment").set("JUPYTER_PORT", literal(notebookPort))
	}
	return nil
}
