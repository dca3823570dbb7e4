package view

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/job"
)

func TestASparklineTellsNothingFromLittleAndFromUnknown(t *testing.T) {
	got := sparkline([]*int{new(0), new(1), nil, new(50), new(100)}, 6, 100)
	var want strings.Builder
	for _, step := range "_▁ ▅█ " {
		want.WriteString(strings.Repeat(string(step), chartWidth/6))
	}
	if got != want.String() {
		t.Errorf("got  %q\nwant %q", got, want.String())
	}
}

func TestWaste(t *testing.T) {
	const unknown = -1
	for _, c := range []struct {
		seconds, peakGiB, shareGiB int
		percents                   []int
		want                       string
	}{
		{600, 70, 0, []int{95, 90}, ""},
		{600, 3, 0, []int{95}, ""},
		{30, 3, 0, []int{0}, ""},
		{600, 70, 0, []int{unknown}, ""},
		{600, 0, 0, []int{0, 0}, "its GPUs did nothing: check that it uses them, or pass --no-gpu"},
		{600, 70, 0, []int{95, 0, 0, unknown}, "GPU 1,2 did nothing: --gpus 2 would do"},
		{600, 70, 0, []int{9}, "its GPUs worked only 9% of the time"},
		{600, 3, 0, []int{30}, "it used 3.0G of the 80.0G that it held: --share 4G would do"},
		{600, 3, 20, []int{95}, "it used 3.0G of the 20.0G that it held: --share 4G would do"},
		{600, 3, 6, []int{30}, ""},
	} {
		use := job.Use{PeakMemoryMiB: c.peakGiB << 10, Timeline: &job.Timeline{StepSeconds: c.seconds}}
		for index, percent := range c.percents {
			card := job.CardTimeline{Index: index, MemoryTotalMiB: 80 << 10, Utilization: []*int{nil}}
			if percent != unknown {
				card.Utilization[0], use.Utilization = &percent, &percent
			}
			use.Timeline.Cards = append(use.Timeline.Cards, card)
		}
		if got := strings.Join(waste(use, job.Needs{ShareMiB: c.shareGiB << 10}), "; "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
