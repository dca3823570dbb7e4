package job

import (
	"path"
	"strings"
)

// Results are the folders of a host that a job has to itself. They last across its attempts.
type Results struct {
	Out        Text `json:"out"`
	Checkpoint Text `json:"checkpoint"`
	// After is the Out of the job that this one has waited for, or "".
	After Text `json:"after,omitempty"`
}

// Where a container has its copy of the code, and its Results.
const (
	WorkInside       = "/workspace"
	OutInside        = "/fleet/out"
	CheckpointInside = "/fleet/checkpoint"
	AfterInside      = "/fleet/after"
)

// resultsPrefix begins the names of a job's own folders, among the lasting ones of its project.
const resultsPrefix = "job-"

// IsResultsName reports whether that is the name of a job's Out or Checkpoint.
func IsResultsName(name string) bool {
	id, isOne := strings.CutPrefix(strings.TrimSuffix(name, checkpointSuffix), resultsPrefix)
	return isOne && len(id) == len(NewID()) && IsID(id)
}

const checkpointSuffix = ".checkpoint"

// HasResults is false for a task, which gets its folders from its batch, for a rollout's container, and for a hold.
func (s Spec) HasResults() bool { return s.Task == nil && s.Replace == nil && !s.IsHold }

// ResultsIn returns the job's folders, on a host whose login keeps its projects in that folder.
func (s Spec) ResultsIn(projects string) Results {
	outOf := func(project, id string) Text {
		return Text(path.Join(projects, s.Person.Slug(), Slug(project), "outputs", resultsPrefix+id))
	}
	out := outOf(s.Project, s.ID)
	results := Results{Out: out, Checkpoint: out + checkpointSuffix}
	if s.Queued != nil && s.Queued.After != nil {
		results.After = outOf(s.Queued.After.Project, s.Queued.After.ID)
	}
	return results
}

// Folders returns those that there are.
func (r Results) Folders() []string {
	if r.After == "" {
		return []string{string(r.Out), string(r.Checkpoint)}
	}
	return []string{string(r.Out), string(r.Checkpoint), string(r.After)}
}

// Env returns the variables that name the folders, for a process.
func (r Results) Env() []string {
	env := []string{"FLEET_OUT=" + string(r.Out), "FLEET_CHECKPOINT=" + string(r.Checkpoint)}
	if r.After != "" {
		env = append(env, "FLEET_AFTER="+string(r.After))
	}
	return env
}

// InContainer returns the variables and the volumes that give a container the folders.
func (r Results) InContainer() (env, volumes []string) {
	inside := Results{Out: OutInside, Checkpoint: CheckpointInside}
	volumes = []string{string(r.Out) + ":" + OutInside, string(r.Checkpoint) + ":" + CheckpointInside}
	if r.After != "" {
		inside.After = AfterInside
		volumes = append(volumes, string(r.After)+":"+AfterInside+":ro")
	}
	return inside.Env(), volumes
}
