package job

import "time"

// RecordVersion is the version of the Records that this fleet writes.
const RecordVersion = 1

// A Record is what lists of a host's jobs need of a job that is not a container.
type Record struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Owner   string    `json:"owner"`
	Project string    `json:"project"`
	Service string    `json:"service,omitempty"`
	Script  string    `json:"script,omitempty"`
	Folders []string  `json:"folders,omitempty"` // that clean must leave while the job is listed
	Created time.Time `json:"created"`
	Node    *Node     `json:"node,omitempty"`

	// Spec is the job's, less its variables, which may be secrets. Records of the first release lack it.
	Spec *Spec `json:"spec,omitempty"`
}

// RecordOf returns the record of a placed job.
func RecordOf(spec Spec) Record {
	spec.Env, spec.Compose, spec.Peers = nil, nil, nil
	if spec.Task != nil {
		task := *spec.Task
		task.Env, task.Exports = nil, ""
		spec.Task = &task
	}
	return Record{
		Version: RecordVersion, Name: spec.Assigned.Name, Owner: spec.Person.Owner,
		Project: spec.Project, Service: spec.Service, Script: spec.Script,
		Folders: spec.Folders, Created: spec.Created, Node: spec.Node, Spec: &spec,
	}
}
