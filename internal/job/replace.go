package job

import "time"

// A Replace makes a job take the place of the container that has its name, as a rollout does.
type Replace struct {
	// Predecessor is the id of the job whose cards count as free, and stay claimed until the swap has ended; "" for none.
	Predecessor string `json:"predecessor,omitempty"`
	// AllCards asks for every card that fits the job's Needs, in place of their count.
	AllCards bool `json:"all_cards,omitempty"`
	// Share lets the job have cards that are busy.
	Share bool `json:"share,omitempty"`

	// OldContainer and OldJob are the ids of the container that the client saw under the name; "" for none.
	OldContainer string `json:"old_container,omitempty"`
	OldJob       string `json:"old_job,omitempty"`
	// DiscardOld removes the old container after a success, where it would stay as an ended job.
	DiscardOld bool `json:"discard_old,omitempty"`

	// ImageID is the id that the job's image must still have.
	ImageID string `json:"image_id,omitempty"`
	// HiddenSources are the bind sources of which only Docker can tell whether they exist.
	HiddenSources Words `json:"hidden_sources,omitempty"`

	Ready        Text          `json:"ready,omitempty"` // sh, run in the container until it passes
	ReadyTimeout time.Duration `json:"ready_timeout,omitempty"`
	StopTimeout  time.Duration `json:"stop_timeout,omitempty"`
}

// A Survivor says which container a swap has left running.
type Survivor string

// The survivors of a swap.
const (
	SurvivorNew       Survivor = "new"
	SurvivorUntouched Survivor = "untouched" // the old one, which never stopped
	SurvivorRestarted Survivor = "restarted" // the old one, started again
	SurvivorCopy      Survivor = "copy"      // a fresh container like the old one, which was removed
	SurvivorNone      Survivor = "none"
	SurvivorUnknown   Survivor = "unknown"
)

// A SwapFault is why a swap failed.
type SwapFault string

// The faults of a swap.
const (
	SwapCannotLock   SwapFault = "cannot-lock"
	SwapUnderWay     SwapFault = "under-way" // another one has the name
	SwapCannotCopy   SwapFault = "cannot-copy"
	SwapCannotCreate SwapFault = "cannot-create"
	SwapImageChanged SwapFault = "image-changed"
	SwapCannotStop   SwapFault = "cannot-stop"
	SwapCannotStart  SwapFault = "cannot-start"
	SwapNotReady     SwapFault = "not-ready"
	SwapNewEnded     SwapFault = "new-ended"
	SwapNewStopped   SwapFault = "new-stopped" // by somebody who wants the cards
	SwapCancelled    SwapFault = "cancelled"
	SwapDockerAway   SwapFault = "docker-away"
)

// A Swap tells how the start of a job with a Replace went.
type Swap struct {
	Survivor Survivor `json:"survivor"`
	// Container is the id of a survivor that the swap has started.
	Container string `json:"container,omitempty"`

	Fault    SwapFault `json:"fault,omitempty"`
	Output   string    `json:"output,omitempty"`    // of Docker and the new container, after a fault
	Hint     string    `json:"hint,omitempty"`      // the next step, if the host knows it
	ExitCode *int      `json:"exit_code,omitempty"` // of a new container that ended, unless it removed itself

	// The seconds that each phase took; nil for one that did not come to its end.
	Stop  *float64 `json:"stop,omitempty"`
	Start *float64 `json:"start,omitempty"`
	Ready *float64 `json:"ready,omitempty"`
}
