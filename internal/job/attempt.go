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

	// Utilization is the mean of its cards, in per cent. Both are left out if no sample told them.
	Utilization   *int `json:"utilization,omitempty"`
	PeakMemoryMiB int  `json:"peak_memory_mib,omitempty"`
}
