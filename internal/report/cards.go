package report

import (
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
)

// Availability is a host's cards and load.
type Availability struct {
	GPUs          []GPU       `json:"gpus"`
	CPUPercent    *float64    `json:"cpu_percent"`
	MemoryPercent *float64    `json:"memory_percent"`
	Partitions    []Partition `json:"partitions,omitempty"`
	// Waiting is how many jobs wait there. It is null for a cluster, and for a host that did not answer.
	Waiting *int `json:"waiting"`
}

// GPU is one card.
type GPU struct {
	Index          int            `json:"index"`
	UUID           *string        `json:"uuid"`
	Model          *string        `json:"model"`
	State          gpuprobe.State `json:"state"`
	Reason         *string        `json:"reason"`
	MemoryTotalMiB *int           `json:"memory_total_mib"`
	MemoryUsedMiB  *int           `json:"memory_used_mib"`
	Utilization    *int           `json:"utilization"`
	Holders        []Holder       `json:"holders"`

	Vendor gpuprobe.Vendor `json:"vendor"`
	// Parent is the UUID of the GPU that it is a part of, and Slice is NVIDIA's name for a MIG slice.
	Parent *string `json:"parent_uuid"`
	Slice  *string `json:"slice"`

	IdleSince *string `json:"idle_since"`
}

// Holder is what holds a card.
type Holder struct {
	Kind  gpuprobe.HolderKind `json:"kind"`
	Name  string              `json:"name"`
	User  *string             `json:"user"`
	Since *string             `json:"since"`
}

// NewAvailability returns the JSON form of its input.
func NewAvailability(snapshot gpuprobe.Snapshot) Availability {
	out := Availability{
		GPUs: []GPU{}, CPUPercent: snapshot.CPUPercent, MemoryPercent: snapshot.MemoryPercent, Partitions: newPartitions(snapshot.Partitions),
	}
	if !snapshot.Queue.Now.IsZero() {
		out.Waiting = new(snapshot.Waiting())
	}
	for _, gpu := range snapshot.GPUs {
		holders := []Holder{}
		for _, h := range gpu.Holders {
			holders = append(holders, Holder{h.Kind, h.Name, orNull(h.User), orNull(Timestamp(h.Since))})
		}
		out.GPUs = append(out.GPUs, GPU{
			gpu.Index, orNull(gpu.UUID), orNull(gpu.Model), gpu.State, orNull(gpu.Reason),
			gpu.MemoryTotalMiB, gpu.MemoryUsedMiB, gpu.Utilization, holders, gpu.Vendor, orNull(gpu.Parent), orNull(gpu.Slice),
			orNull(Timestamp(gpu.IdleSince)),
		})
	}
	return out
}

// Partition is the cards of one model in a cluster's partition.
type Partition struct {
	Name    string  `json:"name"`
	Default bool    `json:"default"`
	Model   *string `json:"model"`
	Free    int     `json:"gpus_free"`
	Total   int     `json:"gpus_total"`
}

func newPartitions(partitions []gpuprobe.Partition) (out []Partition) {
	for _, p := range partitions {
		out = append(out, Partition{p.Name, p.Default, orNull(p.Model), p.Free, p.Total})
	}
	return out
}

// Ranked is a host's cards, and its rank for a job.
type Ranked struct {
	Availability
	Rank             *int    `json:"rank"`
	PassedOver       *string `json:"passed_over"`
	FreeGPUMemoryMiB int     `json:"free_gpu_memory_mib"`
	RunningJobs      int     `json:"running_jobs"`
}

// NewRanked returns the JSON form of its input.
func NewRanked(snapshot gpuprobe.Snapshot, standing gpuprobe.Standing) Ranked {
	return Ranked{NewAvailability(snapshot), orNull(standing.Rank), orNull(standing.Reason), standing.FreeMemoryMiB, snapshot.Jobs}
}

// Top is a line that 'top' streams.
type Top struct {
	Schema int    `json:"schema"`
	Time   string `json:"time"`
	Hosts  []Host `json:"hosts"`
}

// NewTop returns the JSON form of its input.
func NewTop(latest []hosts.Result[gpuprobe.Snapshot]) Top {
	return Top{Schema: Schema, Time: Timestamp(time.Now()), Hosts: Hosts(latest, NewAvailability)}
}
