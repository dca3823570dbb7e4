package job

import (
	"cmp"
	"slices"
	"strings"
)

// SchedulerSettings are what jobs ask a cluster for, besides cards.
type SchedulerSettings struct {
	Partition string   `toml:"partition" json:"partition,omitempty"`
	Time      string   `toml:"time"      json:"time,omitempty"`    // as the scheduler writes it, or such as "90m"
	Flags     []string `toml:"flags"     json:"flags,omitempty"`   // the scheduler's own
	Modules   []string `toml:"modules"   json:"modules,omitempty"` // loaded only on a cluster
}

// IsZero reports whether s asks for nothing.
func (s SchedulerSettings) IsZero() bool {
	return s.Partition == "" && s.Time == "" && len(s.Flags) == 0 && len(s.Modules) == 0
}

// Over returns s with what it leaves open taken from defaults. The lists add up.
func (s SchedulerSettings) Over(defaults SchedulerSettings) SchedulerSettings {
	return SchedulerSettings{
		Partition: cmp.Or(s.Partition, defaults.Partition),
		Time:      cmp.Or(s.Time, defaults.Time),
		Flags:     slices.Concat(defaults.Flags, s.Flags),
		Modules:   slices.Concat(defaults.Modules, s.Modules),
	}
}

// Scheduling is what a job asks of a cluster's scheduler. The backend lays it over the configuration's settings.
type Scheduling struct {
	SchedulerSettings
	// Nodes is how many nodes run the command, each as a rank; 0 for a job without ranks.
	Nodes      int    `json:"nodes,omitempty"`
	MasterAddr string `json:"master_addr,omitempty"`
}

// Scheduled is a job's place in a cluster.
type Scheduled struct {
	Scheduler string `json:"scheduler"`        // as people write it, such as "Slurm"
	ID        string `json:"id,omitempty"`     // the scheduler's own; "" until it has answered
	Nodes     string `json:"nodes,omitempty"`  // such as "node[1-2]"; "" while the job waits
	Script    string `json:"script,omitempty"` // only in a dry run: what the scheduler would get
}

// Kind returns the kind that the job is listed as.
func (s *Scheduled) Kind() string { return strings.ToLower(s.Scheduler) }
