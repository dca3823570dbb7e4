package container

import (
	"encoding/json"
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
