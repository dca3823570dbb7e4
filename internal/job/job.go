// Package job says what every job has, whatever runs it. The client and the helper share it.
package job

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"slices"
	"time"
)

// A State is where a job is in its life.
type State string

// The states of a job.
const (
	Pending State = "pending"
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
	Stopped State = "stopped"
	Unknown State = "unknown"
)

// States are all that there are, in the order of a summary.
var States = []State{Running, Pending, Done, Failed, Stopped, Unknown}

// Ended reports whether the job is known to be over.
func (s State) Ended() bool { return s == Done || s == Failed || s == Stopped }

// TimedOutCode is the exit code of a job that ran past its time-out.
const TimedOutCode = 124

// NotRunCode is that of a job that could not be started, or of a task whose results are not whole.
const NotRunCode = 125

// A Job is one piece of work on one host.
type Job struct {
	ID   string
	Name string
	Kind string // what runs it, such as "container"
	// Launch is shared by the jobs that one deploy or rollout started; "" for a job that started alone.
	Launch string

	User    string // the person, or "" when it cannot be told
	Mine    bool
	Managed bool // started by fleet
	Project string
	Service string
	Script  string
	Image   string // as a container's maker named it

	State    State
	ExitCode *int
	Created  time.Time
	Started  time.Time // zero until it starts
	Ended    time.Time // zero until it ends

	GPUs     []int // nvidia-smi's indexes
	GPUUUIDs []string
	Link     string // the slowest between its cards; known only where it has just been placed
	Port     int    // of its notebook, on the host; 0 for none

	Attempt   int        // that runs, waits or was the last, from 1; 0 if that is not known
	Note      string     // what its state leaves unsaid
	Node      *Node      // nil unless it is a rank of a job on several hosts
	Scheduled *Scheduled // nil unless a cluster's scheduler runs it

	// WillRunAs is the kind of a job that only its record stands for, since it waits on its host or never started.
	WillRunAs string
	Queues    int  // on how many hosts it waits, if on several
	Yielded   bool // it has ended to make room, and waits again under the same ID
	// MayRunAgain is set for a live job in containers whose supervisor may give it another.
	MayRunAgain bool
	// Earlier are the containers of its earlier attempts, oldest first.
	Earlier []Job

	// Engine and Volumes are set for a job of an image that is known by its record, and so has KindProcess.
	Engine  string
	Volumes []Volume
	// PodmanContainers are the ids of those that are still there: the one that runs, and those that hold files of its own.
	PodmanContainers []string

	Handle  string   // its runtime's or scheduler's own name for it
	Folders []string // of the host, that it has mounted
}

// NewID returns a name for a job that no other job has.
func NewID() string {
	var id [6]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

var generatedID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// IsGeneratedID reports whether NewID could have returned text.
func IsGeneratedID(text string) bool { return generatedID.MatchString(text) }

// ShortIDLength is how much of an id is shown, and the least that names a job.
const ShortIDLength = 6

// ShortID returns the beginning of the job's id.
func (j Job) ShortID() string { return j.ID[:min(len(j.ID), ShortIDLength)] }

// ShownKind returns what the job is to its user, which need not be how it is listed.
func (j Job) ShownKind() string {
	if j.Engine != "" && j.Scheduled == nil {
		return KindContainer
	}
	return cmp.Or(j.WillRunAs, j.Kind)
}

// LaunchID is equal for jobs that were started together, and differs for all others.
func (j Job) LaunchID() string { return cmp.Or(j.Launch, j.ID) }

// Submitted returns when the job came to be, as far as is known; zero if it is not.
func (j Job) Submitted() time.Time {
	if j.Created.IsZero() {
		return j.Started
	}
	return j.Created
}

// OldestFirst returns the order of a list of these jobs. The jobs of one launch
// count as equally old, and those of no known age come last.
func OldestFirst(jobs []Job) func(a, b Job) int {
	launched := map[string]time.Time{}
	for _, j := range jobs {
		if first, seen := launched[j.LaunchID()]; !seen || j.Submitted().Before(first) {
			launched[j.LaunchID()] = j.Submitted()
		}
	}
	return func(a, b Job) int {
		timeOfA, timeOfB := launched[a.LaunchID()], launched[b.LaunchID()]
		if timeOfA.IsZero() != timeOfB.IsZero() {
			return timeOfB.Compare(timeOfA)
		}
		return timeOfA.Compare(timeOfB)
	}
}

// SortLiveFirst puts the jobs of one host in order: the live ones by their cards, and then the ended ones by age.
func SortLiveFirst(jobs []Job) {
	byAge := OldestFirst(jobs)
	slices.SortFunc(jobs, func(a, b Job) int {
		byCards := slices.Compare(a.GPUs, b.GPUs)
		byName := cmp.Compare(a.Name, b.Name)
		switch {
		case a.State.Ended() && b.State.Ended():
			return cmp.Or(byAge(a, b), byCards, byName)
		case a.State.Ended():
			return 1
		case b.State.Ended():
			return -1
		}
		return cmp.Or(byCards, byAge(a, b), byName)
	})
}

// Handles returns the Handle of each job.
func Handles(jobs []Job) []string {
	handles := make([]string, len(jobs))
	for i, j := range jobs {
		handles[i] = j.Handle
	}
	return handles
}

// WithDistinctNames gives an ended job a suffix once a live or newer one has its name, as containers get.
func WithDistinctNames(jobs []Job) []Job {
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Or(b.Started.Compare(a.Started), b.Created.Compare(a.Created)) })
	taken := map[string]bool{}
	for _, j := range jobs {
		taken[j.Name] = taken[j.Name] || !j.State.Ended()
	}
	for i, j := range jobs {
		if taken[j.Name] && j.State.Ended() {
			jobs[i].Name += "." + j.ShortID()
		}
		taken[j.Name] = true
	}
	return jobs
}
