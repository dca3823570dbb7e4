// Package timing sums up how long the phases of rollouts took, and reads saved results.
package timing

import (
	"cmp"
	"math"
	"slices"
)

// A Phase is a part of a rollout, or Total.
type Phase string

// Total is all phases together.
const Total Phase = "total"

// Phases are in the order that they happen, and Columns are those and Total.
var (
	Phases  = []Phase{"image", "stop", "start", "ready"}
	Columns = append(slices.Clone(Phases), Total)
)

// Seconds is the time of each phase; nil for one that did not come to its end.
type Seconds struct {
	Image *float64 `json:"image"`
	Stop  *float64 `json:"stop"`
	Start *float64 `json:"start"`
	Ready *float64 `json:"ready"`
}

// Of returns one phase's time.
func (s Seconds) Of(phase Phase) *float64 {
	all := []*float64{s.Image, s.Stop, s.Start, s.Ready}
	if i := slices.Index(Phases, phase); i >= 0 {
		return all[i]
	}
	var sum *float64
	for _, seconds := range all {
		if seconds != nil && sum == nil {
			sum = new(*seconds)
		} else if seconds != nil {
			*sum += *seconds
		}
	}
	return sum
}

// A Sample is one run on one host. Its JSON is a stored format.
type Sample struct {
	Run     int  `json:"run"` // from 1
	OK      bool `json:"ok"`
	Seconds `json:"seconds"`
}

// A Host is the samples of one host.
type Host struct {
	Name    string
	Samples []Sample
}

// Typical returns the host's median times, or those of its last run if none went well.
func (h Host) Typical() Seconds {
	if len(h.Samples) > 0 && Values(Total, h) == nil {
		return h.Samples[len(h.Samples)-1].Seconds
	}
	median := func(phase Phase) *float64 { return Values(phase, h).Median() }
	return Seconds{median("image"), median("stop"), median("start"), median("ready")}
}

// A Series is figures in rising order. Its statistics are nil if it is empty.
type Series []float64

// Values returns a phase's times in the runs that went well.
func Values(phase Phase, hosts ...Host) Series {
	var values Series
	for _, host := range hosts {
		for _, sample := range host.Samples {
			if seconds := sample.Of(phase); sample.OK && seconds != nil {
				values = append(values, *seconds)
			}
		}
	}
	slices.Sort(values)
	return values
}

// Median returns the middle figure, or the mean of the two in the middle.
func (s Series) Median() *float64 {
	if len(s) == 0 {
		return nil
	}
	return new(math.Round((s[(len(s)-1)/2]+s[len(s)/2])/2*1e4) / 1e4)
}

// Percentile returns the least figure that so many per cent do not exceed.
func (s Series) Percentile(percent int) *float64 {
	if len(s) == 0 {
		return nil
	}
	return new(s[max((len(s)*percent+99)/100-1, 0)])
}

// Deviation returns the standard deviation of a sample of two or more.
func (s Series) Deviation() *float64 {
	if len(s) < 2 {
		return nil
	}
	var mean, squares float64
	for _, value := range s {
		mean += value / float64(len(s))
	}
	for _, value := range s {
		squares += (value - mean) * (value - mean)
	}
	return new(math.Sqrt(squares / float64(len(s)-1)))
}

// A Straggler is a host that took much longer over a phase than the others.
type Straggler struct {
	Host            string
	Phase           Phase
	Seconds, Others float64 // medians
}

// Both must be exceeded, so that neither noise in a short phase nor a few per cent of a long one names a host.
const (
	stragglerFactor  = 1.5
	stragglerSeconds = 0.5
)

// Stragglers returns the slow hosts of each phase, the furthest behind first.
func Stragglers(hosts []Host) []Straggler {
	var found []Straggler
	for _, phase := range Phases {
		var medians Series
		for _, host := range hosts {
			if median := Values(phase, host).Median(); median != nil {
				medians = append(medians, *median)
			}
		}
		slices.Sort(medians)
		for _, host := range hosts {
			own := Values(phase, host).Median()
			if own == nil || len(medians) < 2 {
				continue
			}
			at, _ := slices.BinarySearch(medians, *own)
			others := *slices.Concat(medians[:at], medians[at+1:]).Median()
			if *own > others*stragglerFactor && *own > others+stragglerSeconds {
				found = append(found, Straggler{host.Name, phase, *own, others})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Straggler) int { return cmp.Compare(b.Seconds-b.Others, a.Seconds-a.Others) })
	return found
}
