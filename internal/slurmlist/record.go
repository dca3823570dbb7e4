// Package slurmlist reads what a login node lists of fleet's submissions to Slurm. Client and helper share it.
package slurmlist

import "time"

// Title is the scheduler's name, and Kind that of its jobs, and part of the paths on a cluster.
const (
	Title = "Slurm"
	Kind  = "slurm"
)

// RecordVersion is the version of the Records that this fleet writes.
const RecordVersion = 1

// A Record describes a submission on its cluster.
type Record struct {
	Version int       `json:"version"`
	Owner   string    `json:"owner"`
	Project string    `json:"project"`
	Service string    `json:"service"`
	Script  string    `json:"script,omitempty"`
	IsArray bool      `json:"array"`
	Round   int       `json:"round,omitempty"`   // how often its batch was started afresh
	Code    string    `json:"code,omitempty"`    // the version of its batch's code
	Results string    `json:"results,omitempty"` // where each task has a folder
	Folders []string  `json:"folders,omitempty"` // that clean must leave while a task is listed
	Own     []string  `json:"own,omitempty"`     // more such folders, below projects/: a single job's job.Results
	After   string    `json:"after,omitempty"`   // the id of the job that must succeed first
	Created time.Time `json:"created"`
}

// A TaskName is a line of a submission's file "names".
type TaskName struct {
	Job    string `json:"job"`
	Name   string `json:"name"`
	Key    string `json:"task,omitempty"`
	Folder string `json:"folder,omitempty"`
}
