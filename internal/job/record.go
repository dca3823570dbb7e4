package job

import (
	"path"
	"slices"
	"time"
)

// RecordVersion is the version of the Records that this fleet writes.
const RecordVersion = 1

// A Record is what is kept of a job: for lists of a host's jobs, and with its results. It holds no secret.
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
	// Variables are the names of those that the user has given it.
	Variables []string `json:"variables,omitempty"`
	// State and Note are as its host listed it when the record was fetched. A host's own record has neither.
	State State  `json:"state,omitempty"`
	Note  string `json:"note,omitempty"`
	// Attempts are its starts so far. The record by which a host lists the job has none.
	Attempts []Attempt `json:"attempts,omitempty"`
}

// RecordOf returns the record of a placed job.
func RecordOf(spec Spec) Record {
	variables := spec.userVariables()
	spec.Env, spec.Peers = nil, nil
	spec.Task = spec.Task.withoutValues()
	if spec.Rerun != nil {
		spec.Rerun = &Rerun{Of: spec.Rerun.Of, Batch: spec.Rerun.Batch, Task: spec.Rerun.Task.withoutValues()}
	}
	if c := spec.Compose; c != nil {
		spec.Compose = &Compose{Project: c.Project, Service: c.Service, Image: c.Image, Made: c.Made}
	}
	if c := spec.Container; c != nil && spec.Kind() == KindProcess { // Docker itself tells what its containers mount
		spec.Folders = slices.Clone(spec.Folders)
		for _, volume := range c.Mounts() {
			if path.IsAbs(volume.Source) && !slices.Contains(spec.Folders, volume.Source) {
				spec.Folders = append(spec.Folders, volume.Source)
			}
		}
	}
	return Record{
		Version: RecordVersion, Name: spec.Assigned.Name, Owner: spec.Person.Owner,
		Project: spec.Project, Service: spec.Service, Script: spec.Script,
		Folders: spec.Folders, Created: spec.Created, Node: spec.Node, Spec: &spec, Variables: variables,
	}
}
