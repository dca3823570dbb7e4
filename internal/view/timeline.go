package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/units"
)

const (
	chartWidth = 48
	// maxCharts is more than a host has cards. A record is a file that anybody may have edited.
	maxCharts = 256
)

// sparkline has a line for nothing, a bar for anything more, and a gap for what is not known.
func sparkline(values []*int, steps, full int) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	var line strings.Builder
	for column := range chartWidth {
		first := column * steps / chartWidth
		last := max((column+1)*steps/chartWidth, first+1)
		mean, isKnown := meanOf(values[min(first, len(values)):min(last, len(values))])
		switch {
		case !isKnown:
			line.WriteRune(' ')
		case mean <= 0:
			line.WriteRune('_')
		default:
			line.WriteRune(bars[int(min(mean/float64(max(full, 1))*float64(len(bars)), float64(len(bars)-1)))])
		}
	}
	return line.String()
}

func meanOf(values []*int) (mean float64, isKnown bool) {
	sum, known := 0.0, 0
	for _, value := range values {
		if value != nil {
			sum += float64(*value)
			known++
		}
	}
	return sum / float64(max(known, 1)), known > 0
}

func peakOf(values []*int) (peak int, isKnown bool) {
	for _, value := range values {
		if value != nil {
			peak, isKnown = max(peak, *value), true
		}
	}
	return peak, isKnown
}

func stepsOf(timeline job.Timeline) (steps int) {
	for _, card := range timeline.Cards {
		steps = max(steps, len(card.Utilization), len(card.MemoryMiB))
	}
	return steps
}

func lengthOf(timeline job.Timeline) time.Duration {
	return time.Duration(stepsOf(timeline)*timeline.StepSeconds) * time.Second
}

func gibibytes(mib int) string { return fmt.Sprintf("%.1fG", float64(mib)/1024) }

// addCharts draws each card's use and memory from the attempt's start to its last sample.
func (f *facts) addCharts(timeline *job.Timeline) {
	if timeline == nil || stepsOf(*timeline) == 0 {
		return
	}
	steps := stepsOf(*timeline)
	for _, card := range timeline.Cards[:min(len(timeline.Cards), maxCharts)] {
		use, memory := "the driver does not tell it", "not known"
		if mean, isKnown := meanOf(card.Utilization); isKnown {
			use = fmt.Sprintf("%s  mean %.0f%%", sparkline(card.Utilization, steps, 100), mean)
		}
		if peak, isKnown := peakOf(card.MemoryMiB); isKnown {
			memory = sparkline(card.MemoryMiB, steps, cmp.Or(card.MemoryTotalMiB, peak)) + "  peak " + gibibytes(peak)
		}
		if _, isKnown := peakOf(card.MemoryMiB); isKnown && card.MemoryTotalMiB > 0 {
			memory += fmt.Sprintf("/%.0fG", float64(card.MemoryTotalMiB)/1024)
		}
		f.add(fmt.Sprintf("GPU %d use", card.Index), use)
		f.add("      memory", memory)
	}
	f.add("", fmt.Sprintf("0%*s", chartWidth-1, units.Span(lengthOf(*timeline))))
}

// waste says how an attempt has used little of what it held, and what to ask for next time.
func waste(use job.Use, needs job.Needs) (lines []string) {
	const (
		// shortest leaves a job the time to load its data.
		shortest                   = time.Minute
		unused, little, halfLoaded = 1, 20, 50 // per cent
	)
	if use.Timeline == nil || lengthOf(*use.Timeline) < shortest || len(use.Timeline.Cards) == 0 {
		return nil
	}
	cards := use.Timeline.Cards
	var idle []int
	for _, card := range cards {
		if mean, isKnown := meanOf(card.Utilization); isKnown && mean < unused {
			idle = append(idle, card.Index)
		}
	}
	switch {
	case len(idle) == len(cards):
		return []string{"its GPUs did nothing: check that it uses them, or pass --no-gpu"}
	case len(idle) > 0:
		return []string{fmt.Sprintf("GPU %s did nothing: --gpus %d would do", foldNumbers(idle, 0), len(cards)-len(idle))}
	case use.Utilization != nil && *use.Utilization < little:
		lines = append(lines, fmt.Sprintf("its GPUs worked only %d%% of the time", *use.Utilization))
	}
	smallest := slices.MinFunc(cards, func(a, b job.CardTimeline) int { return cmp.Compare(a.MemoryTotalMiB, b.MemoryTotalMiB) })
	heldMiB := cmp.Or(needs.ShareMiB, smallest.MemoryTotalMiB/max(needs.PerGPU, 1))
	shareGiB := use.PeakMemoryMiB*5/4/1024 + 1 // with room to grow
	leavesTime := needs.ShareMiB > 0 || use.Utilization != nil && *use.Utilization < halfLoaded
	if use.PeakMemoryMiB > 0 && shareGiB*1024 <= heldMiB/2 && leavesTime {
		lines = append(lines, fmt.Sprintf("it used %s of the %s that it held: --share %dG would do",
			gibibytes(use.PeakMemoryMiB), gibibytes(heldMiB), shareGiB))
	}
	return lines
}
