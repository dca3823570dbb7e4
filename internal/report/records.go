package report

import (
	"encoding/json"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/metrics"
	"github.com/fleet/fleet/internal/records"
)

// Measured is what 'results' adds to a task.
type Measured struct {
	Values       map[string]json.RawMessage `json:"values"`
	Metrics      map[string]json.RawMessage `json:"metrics"`
	MetricsError *string                    `json:"metrics_error"`
}

// NewRow returns the JSON form of its input.
func NewRow(row batch.Row) Task {
	task := NewTask(row.Task)
	task.Measured = &Measured{Values: scalarsByName(row.Values), Metrics: scalarsByName(row.Metrics), MetricsError: orNull(row.Problem)}
	return task
}

// scalarsByName makes strings of NaN and the infinities, which JSON lacks.
func scalarsByName(scalars []metrics.Scalar) map[string]json.RawMessage {
	byName := map[string]json.RawMessage{}
	for _, s := range scalars {
		if s.Kind == metrics.Number || s.Kind == metrics.Truth {
			byName[s.Name] = json.RawMessage(s.Text)
		} else {
			byName[s.Name] = Encode(s.Text)
		}
	}
	return byName
}

// Shown is all that 'show' knows of a job.
type Shown struct {
	Job
	Host   *string `json:"host"`
	Folder *string `json:"folder"`
	Reason *string `json:"reason"`

	Code      *string       `json:"code"`
	Git       *job.Git      `json:"git"`
	Patch     *string       `json:"patch"`
	Variables []string      `json:"variables"`
	Attempts  []job.Attempt `json:"attempts"`
	Spec      *job.Spec     `json:"spec"`
}

// NewShown returns the JSON form of its input.
func NewShown(e records.Entry) *Shown {
	shown := &Shown{
		Job: NewJobs([]job.Job{e.Job}).List[0], Host: orNull(e.Host), Folder: orNull(e.Folder), Reason: orNull(e.Reason()),
		Patch: orNull(string(e.Patch)), Variables: []string{}, Attempts: []job.Attempt{}, Spec: e.Spec(),
	}
	if e.Record == nil {
		return shown
	}
	shown.Variables, shown.Attempts = orEmpty(e.Record.Variables), orEmpty(e.Record.Attempts)
	if stage := e.Spec().Stage; stage != nil {
		shown.Code, shown.Git = orNull(stage.Code), stage.Git
	}
	return shown
}
