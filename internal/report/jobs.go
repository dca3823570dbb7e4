package report

import (
	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/launch/deploy"
)

// Jobs is the jobs of a host.
type Jobs struct {
	List []Job `json:"jobs"`
}

// Job is one job.
type Job struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Kind     string    `json:"kind"`
	User     *string   `json:"user"`
	Project  *string   `json:"project"`
	Service  *string   `json:"service"`
	Script   *string   `json:"script"`
	State    job.State `json:"state"`
	ExitCode *int      `json:"exit_code"`
	GPUs     []int     `json:"gpus"`
	GPUUUIDs []string  `json:"gpu_uuids"`
	Link     string    `json:"link,omitempty"` // of a job that is being started
	Port     *int      `json:"port"`
	Started  *string   `json:"started"`
	Ended    *string   `json:"ended"`
	Node     *job.Node `json:"node"`
	Note     *string   `json:"note"`
	Attempt  int       `json:"attempt,omitempty"` // from the second on
	Slurm    *Slurm    `json:"slurm,omitempty"`
}

// Slurm is a job's place in a cluster.
type Slurm struct {
	ID     *string `json:"id"`
	Nodes  *string `json:"nodes"`
	Script string  `json:"script,omitempty"`
}

func newSlurm(s *job.Scheduled) *Slurm {
	if s == nil {
		return nil
	}
	return &Slurm{orNull(s.ID), orNull(s.Nodes), s.Script}
}

func laterAttempt(j job.Job) int {
	if j.Attempt < 2 {
		return 0
	}
	return j.Attempt
}

// NewJobs returns the JSON form of its input.
func NewJobs(jobs []job.Job) Jobs {
	out := Jobs{List: []Job{}}
	for _, j := range jobs {
		out.List = append(out.List, Job{
			j.ID, j.Name, j.ShownKind(), orNull(j.User), orNull(j.Project), orNull(j.Service), orNull(j.Script),
			j.State, j.ExitCode,
			orEmpty(j.GPUs), orEmpty(j.GPUUUIDs), j.Link, orNull(j.Port), orNull(Timestamp(j.Started)), orNull(Timestamp(j.Ended)),
			j.Node, orNull(j.Note), laterAttempt(j), newSlurm(j.Scheduled),
		})
	}
	return out
}

// SetJobs replaces the jobs of a host that is in the report.
func (r *Report) SetJobs(host string, jobs []job.Job) {
	for i := range r.Hosts {
		if r.Hosts[i].Host == host {
			r.Hosts[i].fields = Encode(NewJobs(jobs))
		}
	}
}

// Task is one task of a batch.
type Task struct {
	Job
	Host     *string `json:"host"`
	Attempts int     `json:"attempts"`
	Command  string  `json:"command"`
	Results  *string `json:"results"`
	Code     *string `json:"code"`
	*Measured
}

// NewTask returns the JSON form of its input.
func NewTask(task batch.Task) Task {
	return Task{
		Job: NewJobs([]job.Job{task.Job}).List[0], Host: orNull(task.Host), Attempts: task.Attempts,
		Command: task.Command, Results: orNull(task.Results), Code: orNull(task.Code),
	}
}

// Deployed is what a deploy did on a host.
type Deployed struct {
	Jobs
	Built          bool    `json:"built"`
	FilesSent      int     `json:"files_sent"`
	FilesUnchanged int     `json:"files_unchanged"`
	BytesSent      int64   `json:"bytes_sent"`
	BuiltOn        *string `json:"built_on"`
	BytesShipped   int64   `json:"bytes_shipped"`
}

// NewDeployed returns the JSON form of its input.
func NewDeployed(d deploy.Deployed) Deployed {
	return Deployed{NewJobs(d.Jobs), d.Built, d.Uploaded.Sent, d.Uploaded.Unchanged, d.Uploaded.Bytes, orNull(d.BuiltOn), d.BytesShipped}
}

// A LogLine is a line that 'logs' or an attached run streams before its document.
type LogLine struct {
	Schema int    `json:"schema"`
	Host   string `json:"host"`
	ID     string `json:"id"`
	Name   string `json:"name"`
	Line   string `json:"line"`
	Rank   *int   `json:"rank,omitempty"`
	Redraw bool   `json:"redraw,omitempty"`
}

// NewLogLine returns the JSON form of its input.
func NewLogLine(line jobctl.LogLine) LogLine {
	out := LogLine{Schema: Schema, Host: line.Host, ID: line.Job.ID, Name: line.Job.Name, Line: line.Text, Redraw: line.Redraw}
	if node := line.Job.Node; node != nil {
		out.Rank = &node.Rank
	}
	return out
}

// A Forward is a line that 'tunnel' streams for each port.
type Forward struct {
	Schema  int    `json:"schema"`
	Host    string `json:"host"`
	Name    string `json:"name"`
	URL     string `json:"url"`
	JobPort int    `json:"job_port"`
}
