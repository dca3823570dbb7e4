package protocol

import "github.com/fleet/fleet/internal/job"

// CommandEnter runs a command within a running job. After Hello it speaks in frames: from an Enter to an Ended.
const CommandEnter = "enter"

// CommandRelay runs within a job, and is the helper's end of package relay.
const CommandRelay = "relay"

// An Enter says what to run, and in which job.
type Enter struct {
	Job string `json:"job"`
	// Container is the id of the job's container; "" for a process.
	Container string        `json:"container,omitempty"`
	Text      job.Text      `json:"text"` // for a shell
	Terminal  *job.Terminal `json:"terminal,omitempty"`
	// Helper is a command of the helper itself, to run in place of Text.
	Helper string `json:"helper,omitempty"`
}

// Ended tells how a command has ended, or why it did not start.
type Ended struct {
	Code    int      `json:"code"`
	Failure *Failure `json:"failure,omitempty"`
}
