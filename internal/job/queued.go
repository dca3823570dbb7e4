package job

// Queued is how a job waits on a host with no client there.
type Queued struct {
	After *After `json:"after,omitempty"`
	// Token is set if the job waits on several hosts. The one that gets it starts the job.
	Token *Token `json:"token,omitempty"`
	// CollectsElsewhere says that another host keeps cards for the job.
	CollectsElsewhere bool `json:"collects_elsewhere,omitempty"`
	// The job does not start while the host's load is past these, in per cent; see gpuprobe.Limits.
	CPULimit    float64 `json:"cpu_limit,omitempty"`
	MemoryLimit float64 `json:"memory_limit,omitempty"`
}

// After names the job of this host that must succeed first.
type After struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Project string `json:"project"`
	// ScheduledID is the id that a cluster's scheduler has for it, or "".
	ScheduledID string `json:"scheduled_id,omitempty"`
	IsContainer bool   `json:"is_container,omitempty"`
	// Queues is on how many hosts it waits, if the job that comes after it waits on each of them too; else 0.
	Queues int `json:"queues,omitempty"`
}

// IsFollowed reports whether, wherever the job starts, the one after it is there too. On the other hosts that one can then go unrecorded.
func (a After) IsFollowed() bool { return a.Queues > 1 }

// Queues returns on how many hosts the job was left to wait, or 0 if only on this one.
func (q *Queued) Queues() int {
	switch {
	case q == nil:
		return 0
	case q.Token != nil:
		return len(q.Token.Others) + 1
	case q.After != nil:
		return q.After.Queues
	}
	return 0
}

// A Token is a folder on one host, with one file that a single host can rename to its own name.
type Token struct {
	Dir Text `json:"dir"`
	// Key tells this host from the others.
	Key string `json:"key"`
	// Keeper is how this host logs in to the one with the folder; nil if it sees the folder itself.
	Keeper *Peer `json:"keeper,omitempty"`
	// Others are the other hosts that the job waits on, and RemoteDir is remote_dir as they are to read it.
	Others    []Peer `json:"others,omitempty"`
	RemoteDir string `json:"remote_dir,omitempty"`
}
