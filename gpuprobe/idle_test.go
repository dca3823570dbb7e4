package gpuprobe

import (
	"fmt"
	"testing"
	"time"
)

const claimOnFirst = "claims claim supervised\nclaims  fleet-claim 1\nclaims  job j1\nclaims  gpu GPU-aaaa\nclaims  since 500"

func secondsOf(t time.Time) int64 { return max(t.Unix(), 0) }

func TestACardIsIdleBetweenProbesThatFindItUnchanged(t *testing.T) {
	for _, c := range []struct {
		name     string
		readings [][2]string // memory and use, every 100 seconds
		want     int64
	}{
		{"one look tells nothing", [][2]string{{"9000", "0"}}, 0},
		{"at rest", [][2]string{{"9000", "0"}, {"9000", "0"}, {"9000", "0"}}, 100},
		{"it has worked", [][2]string{{"9000", "0"}, {"9000", "1"}, {"9000", "0"}, {"9000", "0"}}, 300},
		{"it works again", [][2]string{{"9000", "0"}, {"9000", "0"}, {"9000", "7"}}, 0},
		{"it loads a model", [][2]string{{"1000", "0"}, {"5000", "0"}, {"9000", "0"}}, 0},
		{"its use is unknown", [][2]string{{"9000", "[N/A]"}, {"9000", "[N/A]"}}, 0},
		{"its use was unknown once", [][2]string{{"9000", "0"}, {"9000", "0"}, {"9000", "[N/A]"}, {"9000", "0"}, {"9000", "0"}}, 400},
	} {
		var latest Snapshot
		for i, reading := range c.readings {
			latest = snapshotOf(t, fmt.Sprint("host time ", 100*(i+1)), claimOnFirst, firstCard(reading[0], reading[1])).After(latest)
		}
		if got := secondsOf(latest.GPUs[0].IdleSince); got != c.want || !latest.GPUs[1].IdleSince.IsZero() {
			t.Errorf("%s: idle since %d, want %d; the free card since %v", c.name, got, c.want, latest.GPUs[1].IdleSince)
		}
	}
}

func TestOneProbeTakesIdleTimesFromSupervisors(t *testing.T) {
	for _, c := range []struct {
		name, job, now, use string
		want                int64
	}{
		{"its job's", "j1", "1230", "0", 600},
		{"it works now", "j1", "1230", "40", 0},
		{"the supervisor is silent", "j1", "9000", "0", 0},
		{"a job that has gone", "j0", "1230", "0", 0},
	} {
		sample := `samples {"version":1,"job":"` + c.job + `","gpus":1,"started":"1970-01-01T00:08:20Z","ended":"1970-01-01T00:20:00Z",` +
			`"idle_since":{"GPU-aaaa":"1970-01-01T00:10:00Z"}}`
		gpu := snapshotOf(t, "host time "+c.now, claimOnFirst, firstCard("9000", c.use), sample).GPUs[0]
		if got := secondsOf(gpu.IdleSince); got != c.want || gpu.HeldSince().Unix() != 500 {
			t.Errorf("%s: idle since %d, want %d; held since %v", c.name, got, c.want, gpu.HeldSince())
		}
	}
}

func TestASliceIsItsPartOfAGPU(t *testing.T) {
	s := Snapshot{GPUs: []GPU{
		{UUID: "a", MemoryTotalMiB: new(80)}, {UUID: "a1", Parent: "a", MemoryTotalMiB: new(10)},
		{UUID: "b1", Parent: "b"}, {UUID: "b2", Parent: "b"},
	}}
	if got := fmt.Sprint(s.PartOfGPU(s.GPUs[0]), s.PartOfGPU(s.GPUs[1]), s.PartOfGPU(s.GPUs[2])); got != "1 0.125 0.5" {
		t.Errorf("got %s", got)
	}
}
