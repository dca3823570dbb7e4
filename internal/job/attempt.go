package job

import "time"

// The files that tell what made a folder of results.
const (
	RecordFile = ".fleet-job.json"
	PatchFile  = ".fleet-changes.patch"
)

// A Card is one that a job was given.
type Card struct {
	Index  int    `json:"index"`
	UUID   string `json:"uuid"`
	Model  string `json:"model"`
	Driver string `json:"driver"`
	// Parent is the UUID of the GPU that it is a slice or a partition of.
	Parent string `json:"parent,omitempty"`
}

// An Attempt is one start of a job, and how that ended.
type Attempt struct {
	Host    string    `json:"host"` // as it calls itself
	Cards   []Card    `json:"cards"`
	Started time.Time `json:"started"`
	// Exit is nil while the attempt runs, and if nobody was there to note its end.
	Exit *Exit `json:"exit,omitempty"`
	// SchedulerReason is the word with which a cluster's scheduler has ended it, such as TIMEOUT.
	SchedulerReason string `json:"scheduler_reason,omitempty"`

	Use
}

// A Use is what samples have shown of an attempt's cards. What no sample has told is left out.
type Use struct {
	// Utilization is the mean of its cards, in per cent, and PeakMemoryMiB the most that it had on one.
	Utilization   *int      `json:"utilization,omitempty"`
	PeakMemoryMiB int       `json:"peak_memory_mib,omitempty"`
	Timeline      *Timeline `json:"timeline,omitempty"`
}

// A Timeline has a figure for each step of time since an attempt's start. One that is not known is nil.
type Timeline struct {
	StepSeconds int            `json:"step_seconds"`
	Cards       []CardTimeline `json:"cards"`
}

// A CardTimeline has the card's mean use in each step, in per cent, and the most memory that the job had on it.
type CardTimeline struct {
	Index          int    `json:"index"`
	MemoryTotalMiB int    `json:"memory_total_mib,omitempty"`
	Utilization    []*int `json:"utilization"`
	MemoryMiB      []*int `json:"memory_mib"`
}
