package web

import (
	"slices"
	"strconv"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
	"github.com/fleet/fleet/internal/report"
)

// docs/web.md lists these, and a test holds it to that.
var (
	hostUp     = gauge{"fleet_host_up", "1 if the host answers, and 0 if it is stale."}
	hostSeen   = gauge{"fleet_host_last_seen_timestamp_seconds", "When the host last answered."}
	hostCPU    = gauge{"fleet_host_cpu_utilization_ratio", "The part of the host's CPUs that is in use."}
	hostMemory = gauge{"fleet_host_memory_utilization_ratio", "The part of the host's memory that is in use."}

	gpuInfo        = gauge{"fleet_gpu_info", "Always 1, with the card's UUID, vendor and model."}
	gpuState       = gauge{"fleet_gpu_state", "1 for the state that the card is in, and 0 for the others."}
	gpuHolder      = gauge{"fleet_gpu_holder_info", "Always 1, for each person who holds the card."}
	gpuUtilization = gauge{"fleet_gpu_utilization_ratio", "The part of the time in which the card computes."}
	gpuMemoryUsed  = gauge{"fleet_gpu_memory_used_bytes", "The card's memory that is in use."}
	gpuMemoryTotal = gauge{"fleet_gpu_memory_total_bytes", "The size of the card's memory."}
	gpuHeldSince   = gauge{"fleet_gpu_held_since_timestamp_seconds", "Since when the card is held."}
	gpuIdleSince   = gauge{"fleet_gpu_idle_since_timestamp_seconds", "Since when a held card has done nothing."}

	jobsRunning = gauge{"fleet_jobs_running", "The jobs of a person that run on the host."}
	jobsWaiting = gauge{"fleet_jobs_waiting", "The jobs of a person that wait in the host's queue."}
	queueSince  = gauge{"fleet_queue_oldest_timestamp_seconds", "Since when the oldest ticket of the host's queue has waited."}

	partitionCards = gauge{"fleet_partition_gpus", "The cards of one model in a cluster's partition."}
	partitionFree  = gauge{"fleet_partition_free_gpus", "The free cards of one model in a cluster's partition."}
)

var cardStates = []gpuprobe.State{gpuprobe.Free, gpuprobe.Busy, gpuprobe.Unknown, gpuprobe.Unusable}

// metrics has no series for a figure that is not known, and so none for the cards of a stale host.
func metrics(glances []hosts.Result[report.Glance]) []byte {
	var e exposition
	for _, result := range glances {
		glance, host := result.Value, labels("").with("host", result.Host)
		e.add(hostUp, host, oneIf(!glance.IsStale))
		e.addTime(hostSeen, host, glance.Seen)
		if glance.IsStale {
			continue
		}
		addPercent(&e, hostCPU, host, glance.Snapshot.CPUPercent)
		addPercent(&e, hostMemory, host, glance.Snapshot.MemoryPercent)
		for _, gpu := range glance.Snapshot.GPUs {
			if len(gpu.Slices) == 0 { // else those count
				e.addCard(host.with("gpu", strconv.Itoa(gpu.Index)), gpu)
			}
		}
		for _, partition := range glance.Snapshot.Partitions {
			its := host.with("partition", partition.Name).with("model", partition.Model)
			e.add(partitionCards, its, float64(partition.Total))
			e.add(partitionFree, its, float64(partition.Free))
		}
		e.addJobs(host, glance.Jobs)
		e.addQueue(host, glance.Queue)
	}
	return e.text()
}

func (e *exposition) addCard(card labels, gpu gpuprobe.GPU) {
	e.add(gpuInfo, card.with("uuid", gpu.UUID).with("vendor", string(gpu.Vendor)).with("model", gpu.Model), 1)
	for _, state := range cardStates {
		e.add(gpuState, card.with("state", string(state)), oneIf(gpu.State == state))
	}
	addPercent(e, gpuUtilization, card, gpu.Utilization)
	e.addMiB(gpuMemoryUsed, card, gpu.MemoryUsedMiB)
	e.addMiB(gpuMemoryTotal, card, gpu.MemoryTotalMiB)
	for _, holder := range gpu.Holders {
		e.add(gpuHolder, card.with("user", holder.User), 1)
	}
	e.addTime(gpuHeldSince, card, gpu.HeldSince())
	e.addTime(gpuIdleSince, card, gpu.IdleSince)
}

func (e *exposition) addJobs(host labels, jobs []job.Job) {
	running := map[labels]int{}
	for _, j := range jobs {
		if j.State == job.Running {
			running[host.with("user", j.User)]++
		}
	}
	e.addCounts(jobsRunning, running)
}

func (e *exposition) addQueue(host labels, queue []placement.Standing) {
	if len(queue) == 0 {
		return
	}
	waiting := map[labels]int{}
	for _, ticket := range queue {
		waiting[host.with("user", ticket.User)] += ticket.Count
	}
	e.addCounts(jobsWaiting, waiting)
	oldest := slices.MinFunc(queue, func(a, b placement.Standing) int { return a.Since.Compare(b.Since) })
	e.addTime(queueSince, host, oldest.Since)
}

func (e *exposition) addCounts(g gauge, counts map[labels]int) {
	for l, count := range counts {
		e.add(g, l, float64(count))
	}
}

func (e *exposition) addTime(g gauge, l labels, t time.Time) {
	if !t.IsZero() {
		e.add(g, l, float64(t.Unix()))
	}
}

func (e *exposition) addMiB(g gauge, l labels, mib *int) {
	if mib != nil {
		e.add(g, l, float64(*mib)*(1<<20))
	}
}

func addPercent[T int | float64](e *exposition, g gauge, l labels, percent *T) {
	if percent != nil {
		e.add(g, l, float64(*percent)/100)
	}
}

func oneIf(isTrue bool) float64 {
	if isTrue {
		return 1
	}
	return 0
}
