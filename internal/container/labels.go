package container

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// labelVersion is the version of the labels that this fleet writes.
const labelVersion = "1"

// Labels say whose a container is. docs/protocol.md describes them.
type Labels struct {
	Version  string `json:"fleet.version,omitempty"`
	Job      string `json:"fleet.job,omitempty"`
	Launch   string `json:"fleet.launch,omitempty"`
	Name     string `json:"fleet.name,omitempty"`
	Login    string `json:"fleet.login,omitempty"`
	Owner    string `json:"fleet.owner,omitempty"`
	Project  string `json:"fleet.project,omitempty"`
	Service  string `json:"fleet.service,omitempty"`
	Script   string `json:"fleet.script,omitempty"`
	Code     string `json:"fleet.code,omitempty"`
	GPUs     string `json:"fleet.gpus,omitempty"`
	GPUUUIDs string `json:"fleet.gpu-uuids,omitempty"`
	Port     string `json:"fleet.port,omitempty"`
	Ports    string `json:"fleet.ports,omitempty"`
	Node     string `json:"fleet.node,omitempty"`
	Priority string `json:"fleet.priority,omitempty"`

	ComposeService string `json:"com.docker.compose.service,omitempty"`
	ComposeDir     string `json:"com.docker.compose.project.working_dir,omitempty"`
}

// LabelsOf returns the labels of the container that runs j for person.
func LabelsOf(j job.Job, person job.Person) Labels {
	return Labels{
		Version: labelVersion, Job: j.ID, Launch: j.LaunchID(), Name: j.Name, Login: person.Login, Owner: person.Owner,
		Project: j.Project, Service: j.Service, Script: j.Script,
		GPUs: job.JoinIndexes(j.GPUs), GPUUUIDs: strings.Join(j.GPUUUIDs, ","), Node: encodeNode(j.ID, j.Node),
	}
}

// LabelsOfSpec returns the labels of the container that runs a placed job.
func LabelsOfSpec(spec job.Spec) Labels {
	labels := LabelsOf(spec.Job(), spec.Person)
	labels.Priority = spec.Priority.String()
	if spec.Stage != nil {
		labels.Code = spec.Stage.Code
	}
	return labels
}

// Pairs returns the labels that are set, by name.
func (l Labels) Pairs() map[string]string {
	var pairs map[string]string
	data, _ := json.Marshal(l) // strings always encode
	_ = json.Unmarshal(data, &pairs)
	return pairs
}

// A nodeLabel names its job, since an image made by docker commit hands it on to other jobs.
type nodeLabel struct {
	Job string `json:"job"`
	*job.Node
}

// encodeNode returns the value of Labels.Node for the job with that id; "" for a nil node.
func encodeNode(id string, node *job.Node) string {
	if node == nil {
		return ""
	}
	text, _ := json.Marshal(nodeLabel{id, node}) // strings and numbers always encode
	return string(text)
}

func (l Labels) node() *job.Node {
	var label nodeLabel
	if json.Unmarshal([]byte(l.Node), &label) != nil || label.Job != l.Job {
		return nil
	}
	return label.Node
}

// Managed reports whether fleet started c. Labels alone do not tell, since an
// image made by docker commit hands them on to whoever runs it.
func (c *Container) Managed() bool {
	return c.Labels.Version != "" && (c.Name == c.Labels.Name || strings.HasPrefix(c.Name, c.Labels.Name+"."))
}

// JobID returns the id that c has as a job.
func (c *Container) JobID() string {
	if c.Managed() {
		return c.Labels.Job
	}
	return ShortID(c.ID)
}

var homeFolder = regexp.MustCompile(`^/home/([^/]+)`)

// UserOf returns the person that c most likely belongs to, or "".
func (inv Inventory) UserOf(c *Container) string {
	if c.Managed() {
		return c.Labels.Owner
	}
	if c.owner != "" {
		return c.owner
	}
	if account := inv.accountOf(c); account != "" {
		return account
	}
	for _, folder := range append([]string{c.Labels.ComposeDir}, c.Mounts...) {
		if match := homeFolder.FindStringSubmatch(folder); match != nil {
			return match[1]
		}
	}
	return ""
}

// accountOf returns the longest login that c's name begins with.
func (inv Inventory) accountOf(c *Container) string {
	longest := ""
	for _, account := range inv.accounts {
		if len(account) > len(longest) && (strings.HasPrefix(c.Name, account+"_") || strings.HasPrefix(c.Name, account+"-")) {
			longest = account
		}
	}
	return longest
}

// StopMarks are what fleet has noted on a host of how it ended a container.
type StopMarks struct {
	Stopped  bool
	Killed   bool // at once, without being asked to end
	TimedOut bool
	Yielded  bool
	Outgrown bool
	Strayed  bool
	Idle     bool // it is Stopped then too
}

// Describe returns c as a job, as me sees it.
func (inv Inventory) Describe(c *Container, me job.Person, marks StopMarks) job.Job {
	j := job.Job{
		ID: c.JobID(), Name: c.Name, Kind: job.KindContainer, User: inv.UserOf(c), Managed: c.Managed(),
		Created: c.Created, Started: c.Started, Handle: c.ID, Image: c.Image, Folders: c.Mounts,
	}
	ids := c.Grant().IDs
	l := c.Labels
	if j.Managed {
		j.Project, j.Service, j.Script = l.Project, l.Service, l.Script
		j.Mine = me == job.NewPerson(l.Login, l.Owner)
		j.Launch = l.Launch
		j.Node = l.node()
		if ports := c.publishedPorts(); len(ports) > 0 {
			j.Port = ports[0].HostPort
		}
		ids = strings.Split(l.GPUs+","+l.GPUUUIDs, ",")
	} else if rest, ok := strings.CutPrefix(c.Name, me.Login+"_"); ok && len(inv.accountOf(c)) <= len(me.Login) {
		j.User, j.Mine = me.Login, me.Owner == me.Login
		j.Service, j.Script = c.fabfileNames(rest)
	}
	for _, id := range ids {
		if index, err := strconv.Atoi(id); err == nil && !slices.Contains(j.GPUs, index) {
			j.GPUs = append(j.GPUs, index)
		} else if strings.HasPrefix(id, "GPU-") || strings.HasPrefix(id, "MIG-") {
			j.GPUUUIDs = append(j.GPUUUIDs, id)
		}
	}

	switch c.Status {
	case "created":
		j.State = job.Pending
	case "running", "paused", "restarting":
		j.State = job.Running
	case "exited", "dead", "removing":
		exit := job.Exit{Code: c.ExitCode, Stopped: marks.Stopped, OutOfMemory: c.OutOfMemory && c.ExitCode != 0 && !marks.Stopped}
		if marks.TimedOut {
			exit = job.Exit{Code: job.TimedOutCode, Stopped: marks.Stopped, TimedOut: true}
		}
		exit.Yielded, exit.Outgrown, exit.Strayed, exit.Idle = marks.Yielded, marks.Outgrown, marks.Strayed, marks.Idle
		j.Yielded = exit.RunsAgain()
		j.State, j.ExitCode, j.Ended = exit.State(), &exit.Code, c.Ended
		if !marks.Killed {
			j.Note = exit.Reason()
		}
	default:
		j.State = job.Unknown
	}
	return j
}

var cardSuffix = regexp.MustCompile(`(_gpu)?(_\d+)+$`)

// fabfileNames splits SERVICE_SCRIPT_0_1 or SERVICE_SCRIPT_gpu_0_1, the names
// that the fabfile gives its containers after the login.
func (c *Container) fabfileNames(name string) (service, script string) {
	name, _, _ = strings.Cut(name, ".")
	// The variable tells script fit_2 on card 0 from script fit on cards 2 and 0.
	rest, found := strings.CutSuffix(name, "_"+strings.Join(c.visibleDevices(), "_"))
	if found {
		rest = strings.TrimSuffix(rest, "_gpu")
	} else {
		rest = cardSuffix.ReplaceAllString(name, "")
	}
	if rest == name {
		return "", ""
	}
	if script, ok := strings.CutPrefix(rest, c.Labels.ComposeService+"_"); ok {
		return c.Labels.ComposeService, script
	}
	service, script, _ = strings.Cut(rest, "_")
	return service, script
}
