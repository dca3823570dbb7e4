package gpuprobe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/lists"
)

// Limits are the loads, in per cent, past which a host gets no more work. 0 and 100 set none.
type Limits struct{ CPU, Memory float64 }

// AreSet reports whether a host's load can be past them.
func (l Limits) AreSet() bool {
	isLimit := func(percent float64) bool { return percent > 0 && percent < 100 }
	return isLimit(l.CPU) || isLimit(l.Memory)
}

// Overloaded says how a host is past the limits, or "".
func (s Snapshot) Overloaded(limits Limits) string {
	for _, load := range []struct {
		name  string
		value *float64
		limit float64
	}{{"CPU load", s.CPUPercent, limits.CPU}, {"memory use", s.MemoryPercent, limits.Memory}} {
		if load.value != nil && load.limit > 0 && *load.value > load.limit {
			return fmt.Sprintf("%s %.0f %% is past the limit of %.0f %%", load.name, *load.value, load.limit)
		}
	}
	return ""
}

// Shortfall says why no group of gpus fits r, or "" if one does or none is needed.
func (r Request) Shortfall(gpus []GPU) string {
	gpus = lists.Filter(gpus, func(gpu GPU) bool { return len(gpu.Slices) == 0 }) // else its slices count
	free := lists.Filter(gpus, func(gpu GPU) bool { return gpu.State == Free && r.Fits(gpu) })
	onSlices := ""
	if r.Count > 1 && slices.ContainsFunc(gpus, func(gpu GPU) bool { return gpu.Slice != "" }) {
		onSlices = "; a job can use only one MIG slice"
	}
	switch {
	case r.Count == 0 || r.JobsOn(free) > 0:
		return ""
	case len(gpus) == 0:
		return "no GPUs"
	case !slices.ContainsFunc(gpus, r.Fits):
		return "no GPU of the kind asked for" + onSlices
	}
	var counts []string
	for _, state := range []State{Free, Busy, Unknown, Unusable} {
		if n := len(slices.DeleteFunc(slices.Clone(gpus), func(gpu GPU) bool { return gpu.State != state || !r.Fits(gpu) })); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if len(free) >= r.Count {
		return fmt.Sprintf("no %d free GPUs of one vendor (%s)", r.Count, strings.Join(counts, ", "))
	}
	if r.Count > 1 {
		return fmt.Sprintf("no %d free GPUs (%s)", r.Count, strings.Join(counts, ", ")) + onSlices
	}
	return fmt.Sprintf("no free GPU (%s)", strings.Join(counts, ", "))
}

// A Standing is a host's place among others, for one job.
type Standing struct {
	Rank          int    // 1 for the best; 0 for a host that is passed over
	Reason        string // why it is passed over
	FreeMemoryMiB int    // on its free cards that fit
}

// Rank returns a Standing for each host. Free GPU memory, CPU load, memory use
// and running jobs each put the hosts in an order, and the sum of a host's places decides.
// Of equal hosts, the one with the better-linked group comes first.
func Rank(hosts []Snapshot, request Request, limits Limits) []Standing {
	standings := make([]Standing, len(hosts))
	var fit []int
	for i, host := range hosts {
		standings[i].Reason = cmp.Or(request.Shortfall(host.GPUs), host.Overloaded(limits))
		for _, gpu := range host.GPUs {
			if request.Count > 0 && gpu.State == Free && request.Fits(gpu) && gpu.MemoryTotalMiB != nil {
				standings[i].FreeMemoryMiB += *gpu.MemoryTotalMiB
			}
		}
		if standings[i].Reason == "" {
			fit = append(fit, i)
		}
	}
	// Loads count in steps of 5 %, or noise between idle hosts would outvote the rest.
	coarse := func(percent *float64) int {
		if percent == nil {
			return 100
		}
		return int(*percent / 5)
	}
	measures := []func(i int) int{
		func(i int) int { return -standings[i].FreeMemoryMiB },
		func(i int) int { return coarse(hosts[i].CPUPercent) },
		func(i int) int { return coarse(hosts[i].MemoryPercent) },
		func(i int) int { return hosts[i].Jobs },
	}
	places := make([]int, len(hosts))
	for _, measure := range measures {
		values := make([]int, len(fit))
		for n, i := range fit {
			values[n] = measure(i)
		}
		slices.Sort(values)
		for _, i := range fit {
			// Equal hosts share the middle of their places, here doubled to stay whole.
			first, _ := slices.BinarySearch(values, measure(i))
			after, _ := slices.BinarySearch(values, measure(i)+1)
			places[i] += first + after
		}
	}
	links := make([]int, len(hosts))
	for _, i := range fit {
		links[i] = request.bestLink(hosts[i].GPUs).Rank
	}
	slices.SortStableFunc(fit, func(a, b int) int {
		return cmp.Or(places[a]-places[b], measures[0](a)-measures[0](b), links[b]-links[a])
	})
	for place, i := range fit {
		standings[i].Rank = place + 1
	}
	return standings
}

// bestLink returns the worst link of the group that a job would get.
func (r Request) bestLink(gpus []GPU) Link {
	if r.Count < 2 {
		return Link{}
	}
	return WorstLink(slices.Concat(r.firstGroups(gpus, 1)...))
}
