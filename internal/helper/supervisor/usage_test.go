//go:build linux

package supervisor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
)

func TestATimelineStaysSmallAndKeepsItsShape(t *testing.T) {
	const day = 24 * time.Hour
	var u usage
	for ran := time.Duration(0); ran < 3*day; ran += routineSample {
		card := gpuprobe.GPU{Utilization: new(90), MemoryByJob: map[string]int{"j": 1000}}
		switch ran / day {
		case 1: // the driver does not answer
			continue
		case 2:
			card.Utilization, card.MemoryByJob["j"] = new(10), 4000
		}
		u.add("j", []gpuprobe.GPU{card}, ran, ran+routineSample)
	}
	use := u.result()
	line := use.Timeline.Cards[0]
	steps := len(line.Utilization)
	if steps > mostSteps || steps <= mostSteps/2 || line.Utilization[steps/2] != nil {
		t.Fatalf("%d steps, of which the middle one is %v", steps, line.Utilization[steps/2])
	}
	got := fmt.Sprint(*use.Utilization, use.PeakMemoryMiB, *line.Utilization[0], *line.MemoryMiB[0], *line.Utilization[steps-1])
	if got != "50 4000 90 1000 10" {
		t.Errorf("mean, peak, first use and memory, and last use are %s", got)
	}
}

func TestAnIdleJobIsWarnedAndThenStopped(t *testing.T) {
	// A sample comes every minute, and a blank is one that has not. i is idle, and w is working or unknown.
	for samples, want := range map[string]string{
		"iiiiiiiii":        "......W.S",
		"iiiiiwiiiiiiiii":  "............W.S",
		"iiiiiiiiwiiiiiii": "......W........W",
		"i          iii":   ".          W.S",
	} {
		timer := idleTimer{limit: 8 * time.Minute}
		var got strings.Builder
		for minute, sample := range samples {
			if sample == ' ' {
				got.WriteByte(' ')
			} else {
				got.WriteByte(".WS"[timer.next(sample == 'i', time.Unix(int64(60*minute), 0))])
			}
		}
		if got.String() != want {
			t.Errorf("%q gives %q, want %q", samples, got.String(), want)
		}
	}
}

func TestOnlyAShellHasAnIdleLimitByDefault(t *testing.T) {
	shell := &job.Terminal{IsShell: true}
	specs := []job.Spec{{}, {Terminal: &job.Terminal{}}, {Terminal: shell}, {Terminal: shell, IdleTimeout: job.NeverIdle}}
	if got := fmt.Sprint(specs[0].IdleLimit(), specs[1].IdleLimit(), specs[2].IdleLimit(), specs[3].IdleLimit()); got != "0s 0s 2h0m0s 0s" {
		t.Errorf("got %s", got)
	}
}
