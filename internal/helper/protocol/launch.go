package protocol

import (
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// CommandLaunch claims cards for a LaunchRequest. It starts the jobs when the client sends a Go, or else as StartsAtOnce says.
const CommandLaunch = "launch"

// A LaunchRequest asks a host to place jobs on its own cards.
type LaunchRequest struct {
	// Specs all have the same Needs. The first ones get the cards. One that is Queued gets none, and waits on the host.
	Specs []job.Spec `json:"specs"`
	// AllOrNone refuses the request unless all of Specs fit.
	AllOrNone bool             `json:"all_or_none,omitempty"`
	Probe     gpuprobe.Options `json:"probe"`
	// Ticket is the id of the one that the client holds there, or "".
	Ticket      string        `json:"ticket,omitempty"`
	LockTimeout time.Duration `json:"lock_timeout,omitempty"` // 0 for the longest
	// StartsAtOnce starts the jobs without a Go, if their cards are claimed within PromptClaim.
	StartsAtOnce bool `json:"starts_at_once,omitempty"`
	// Notify is told of the end of each job.
	Notify job.Notify `json:"notify,omitzero"`
}

// PromptClaim bounds the time in which a client that loses its connection cannot know whether a job has started.
const PromptClaim = 300 * time.Millisecond

// Claimed is the reply to a LaunchRequest. It has a Failure, or at least one assignment. Any number with neither come first.
type Claimed struct {
	Waiting string `json:"waiting,omitempty"` // for a low job to yield
	// IsSlow says that PromptClaim has passed, so that nothing starts without a Go.
	IsSlow bool `json:"is_slow,omitempty"`

	Assignments []job.Assignment `json:"assignments,omitempty"` // in the order of the Specs
	IsStarting  bool             `json:"is_starting,omitempty"` // the helper waits for no Go
	Warnings    []string         `json:"warnings,omitempty"`
	Failure     *Failure         `json:"failure,omitempty"`
}

// Go tells the helper to start the claimed jobs. Without it, they get no start and the claims lapse.
type Go struct{}

// A Report tells of one job after a Go: any number without a Start, and then one with it.
type Report struct {
	ID    string     `json:"id"`
	Step  string     `json:"step,omitempty"`
	Start *job.Start `json:"start,omitempty"`
}

// LongestLockWait is the most that a launch waits for the launch lock.
const LongestLockWait = 90 * time.Second

// CommandWait holds a ticket for as long as the client lives. It answers each WaitRequest with an Outlook,
// as soon as that differs from the last, or else after a while.
const CommandWait = "wait"

// A WaitRequest says what the client's ticket is to be from now on.
type WaitRequest struct {
	Ticket hostdir.Ticket   `json:"ticket"`
	Spec   job.Spec         `json:"spec"`
	Waited time.Duration    `json:"waited"` // so far
	Probe  gpuprobe.Options `json:"probe"`
}

// An Outlook tells how a ticket stands.
type Outlook struct {
	Room      int    `json:"room"` // how many of its jobs could start
	Place     int    `json:"place"`
	Reason    string `json:"reason,omitempty"`
	HasFailed bool   `json:"has_failed,omitempty"`
}

// CommandAttach takes the id of a job that is not a container, and passes on its stdout and stderr in frames until it ends.
// The last frame has an EndedRecord, unless the job has no record. AttachEarly may follow the id.
const CommandAttach = "attach"

// AttachEarly gives a job that is being launched some time to get its record.
const AttachEarly = "early"

// An EndedRecord is the folder of a job that has ended, less its logs.
type EndedRecord struct {
	Login string       `json:"login"`
	Files []RecordFile `json:"files"`
}

// A RecordFile is one file of a job's record.
type RecordFile struct {
	Name string   `json:"name"`
	Text job.Text `json:"text"`
}
