package protocol

import "github.com/fleet/fleet/internal/job"

// CommandTerminal joins a client to a job's own terminal. After Hello it speaks in frames: an Attach, an Attached, and at last an Ended.
// The job's supervisor reads and writes these, and may be of an earlier version.
const CommandTerminal = "terminal"

// An Attach asks for a job's terminal. The answer waits while the job does.
type Attach struct {
	Job  string         `json:"job"`
	Size job.WindowSize `json:"size"`
	// AwaitsEnd is set once a terminal of the job has closed. The answer then also waits until the job has ended, or has a new one.
	AwaitsEnd bool `json:"awaits_end,omitempty"`
	// OnlyAsks wants to know whether the terminal IsWatched, and not to see it.
	OnlyAsks bool `json:"only_asks,omitempty"`
}

// Attached answers an Attach.
type Attached struct {
	HasTerminal bool `json:"has_terminal"`
	IsWatched   bool `json:"is_watched,omitempty"`
	// Shell is set if the job's files are to follow its owner's edits.
	Shell   *Shell   `json:"shell,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
}

// A Shell tells where a shell's files are, and where they have come from.
type Shell struct {
	Stage   job.Stage `json:"stage"`
	Origin  string    `json:"origin"`
	Service string    `json:"service,omitempty"` // of Compose, if the files are those that it mounts
}
