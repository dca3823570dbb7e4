// Package gpuprobe tells which of a host's cards are free and who holds the
// others. It starts nothing.
package gpuprobe

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// A State says whether a card may be given to a job.
type State string

// Only a Free card is ever given out.
const (
	Free     State = "free"
	Busy     State = "busy"
	Unknown  State = "unknown"
	Unusable State = "unusable"
)

// A Vendor is the maker of a card.
type Vendor string

// The vendors whose cards fleet knows.
const (
	NVIDIA Vendor = "NVIDIA"
	AMD    Vendor = "AMD"
)

// A GPU is one card: a whole GPU, or a part of one that a job can have to itself. A figure that is not known is nil.
type GPU struct {
	// Index is the number that people see: nvidia-smi's for NVIDIA's whole GPUs. MIG slices and then AMD's cards count on from those.
	Index  int
	UUID   string // which fleet goes by
	Vendor Vendor
	Model  string
	// Parent is the UUID of the GPU that it is a slice or a partition of, or "".
	Parent string
	// Slice is NVIDIA's name for a MIG slice, such as "0:2", or "". A job can use only one slice.
	Slice string
	// Slices has the indexes of the slices that MIG has split it into.
	Slices []int
	// Driver is the version of the driver, or "".
	Driver string
	// Node is the device node that stands for it, such as /dev/nvidia3, or "".
	Node string
	// Links says how it is connected to each other card, by UUID; nil if that is not known.
	Links map[string]Link

	State   State
	Reason  string // why it is not free
	Holders []Holder
	// Tenants are the ids of fleet's jobs on the card, and "" if it has anything else or may have.
	Tenants []string
	// HasOutsider says that something is seen to hold the card which none of its claims accounts for.
	HasOutsider bool
	// ForOthers is the State that the card has for colleagues, if it is barred only to this user, as by their own allow_gpus; else "".
	ForOthers State
	// IsExclusive says that its compute mode lets only one process use it.
	IsExclusive bool
	// MemoryByJob has the MiB that the processes of each of fleet's jobs use on it.
	MemoryByJob map[string]int

	MemoryTotalMiB *int
	MemoryUsedMiB  *int
	Utilization    *int // per cent
	// IdleSince is when a Busy card was first seen to do nothing, by the host's clock. It is zero if it works, or if that is not known.
	IdleSince time.Time

	asRead *driver.Card
}

// IsAmong reports whether indexes name the card, or the GPU that it is a slice of. nil names all.
func (gpu GPU) IsAmong(indexes []int) bool {
	if indexes == nil || slices.Contains(indexes, gpu.Index) {
		return true
	}
	parent, _, isSlice := strings.Cut(gpu.Slice, ":")
	return isSlice && slices.Contains(indexes, job.Number(parent))
}

// SharedState returns the state that the card has for everybody, whatever the user's own allow_gpus says.
func (gpu GPU) SharedState() State { return cmp.Or(gpu.ForOthers, gpu.State) }

// A HolderKind says how a card is held.
type HolderKind string

// The kinds of holder.
const (
	Container HolderKind = "container"
	Process   HolderKind = "process"
	Claim     HolderKind = "claim"
)

// A Holder is something that makes a card busy.
type Holder struct {
	Kind HolderKind
	Name string
	User string // the person, or "" when it cannot be told
	// Since is when the claim was made, or the container or process started, by the host's clock; zero if that is not known.
	Since time.Time
}

// HeldSince returns the earliest Since of its holders, or zero.
func (gpu GPU) HeldSince() (since time.Time) {
	for _, holder := range gpu.Holders {
		since = earlier(since, holder.Since)
	}
	return since
}

// A Stray is a process of one of fleet's jobs on a card that the job has not claimed.
type Stray struct {
	Index     int
	UUID      string
	PID       string
	MemoryMiB int
	OnlyDraws bool // it has a graphics context there, which no variable of CUDA's steers
}

// A Partition counts the free and all cards of one model in one partition of a cluster. A node may be in several.
type Partition struct {
	Name        string
	Default     bool
	Model       string // as the scheduler names it, or ""
	Free, Total int
}

// A Snapshot is what one probe saw of a host.
type Snapshot struct {
	Login         string // that the probe ran as
	Machine       string // its host name and boot id, which all clients agree on
	GPUs          []GPU  // by index
	CPUPercent    *float64
	MemoryPercent *float64
	Jobs          int // fleet's, and whatever else holds a card
	Warnings      []string
	Queue         hostdir.Queue
	Strays        map[string][]Stray // by the id of their job

	// Partitions is nil unless the host is a cluster's login node, which has no GPUs here.
	Partitions []Partition
	Scheduler  string // that the Partitions are of, such as "Slurm"

	// Docker is nil if the login can start containers, and else says why not.
	Docker error

	Names     []string // of the containers and claims that are alive
	Ports     []int    // taken; complete only with Options.Ports
	Abandoned []string // containers that fleet created and never started
}

// HeldBy returns the cards that the job with this id has, alone or not.
func (s Snapshot) HeldBy(jobID string) []GPU {
	return slices.DeleteFunc(slices.Clone(s.GPUs), func(gpu GPU) bool {
		return jobID == "" || !slices.Contains(gpu.Tenants, jobID)
	})
}

// Waiting returns how many jobs wait for the host's cards. Each task of a batch counts.
func (s Snapshot) Waiting() (jobs int) {
	for _, ticket := range s.Queue.Tickets {
		jobs += ticket.Count
	}
	return jobs
}

// PartOfGPU returns how much of a whole GPU the card is: 1, unless it is a slice or a partition.
func (s Snapshot) PartOfGPU(card GPU) float64 {
	if card.Parent == "" {
		return 1
	}
	parts := 0
	for _, other := range s.GPUs {
		if other.UUID == card.Parent && card.MemoryTotalMiB != nil && other.MemoryTotalMiB != nil && *other.MemoryTotalMiB > 0 {
			return min(float64(*card.MemoryTotalMiB)/float64(*other.MemoryTotalMiB), 1)
		}
		if other.Parent == card.Parent {
			parts++
		}
	}
	return 1 / float64(max(parts, 1))
}

// Without returns the cards as that job's successor sees them: those that
// nothing else holds are free.
func (s Snapshot) Without(jobID string) []GPU {
	gpus := slices.Clone(s.GPUs)
	for i, gpu := range gpus {
		if jobID != "" && gpu.State == Busy && slices.Equal(gpu.Tenants, []string{jobID}) {
			gpus[i].State, gpus[i].Reason, gpus[i].Holders = Free, "", nil
		}
	}
	return gpus
}

// NameTaken reports whether a live job or container has that name.
func (s Snapshot) NameTaken(name string) bool { return slices.Contains(s.Names, name) }

// PortTaken reports whether something on the host listens on port or is about to.
func (s Snapshot) PortTaken(port int) bool { return slices.Contains(s.Ports, port) }
