package protocol

import "github.com/fleet/fleet/internal/job"

// CommandWatch leaves a process on a cluster's login node that tells of the end of a job or a batch. It replies with a Watching.
const CommandWatch = "watch"

// A Watch says which submissions to tell of.
type Watch struct {
	Group string `json:"group"` // their folder, below projects/
	// List is the sh that lists them, for package slurmlist.
	List job.Text `json:"list"`
	// News has a single job as one open task with no key.
	News    job.BatchNews `json:"news"`
	IsBatch bool          `json:"is_batch,omitempty"`
}

// Watching is the reply to a Watch.
type Watching struct {
	Warnings []string `json:"warnings,omitempty"`
	Failure  *Failure `json:"failure,omitempty"`
}
