package gpuprobe

import (
	"strings"
	"testing"
	"time"
)

// Any login can write a sample and the first line of a ledger. Neither may free a card, or make a person's use negative.
func FuzzSamplesAndUse(f *testing.F) {
	f.Add(`{"version":1,"job":"j1","gpus":1,"started":"1970-01-01T00:08:20Z","ended":"1970-01-01T00:20:00Z",`+
		`"idle_since":{"GPU-aaaa":"1970-01-01T00:10:00Z"}}`, `{"version":1,"time":"1970-01-01T00:20:00Z","seconds":{"ann":1e308,"bob":-1}}`)
	f.Fuzz(func(t *testing.T, sample, use string) {
		if strings.Contains(sample+use, "\n") {
			t.Skip("the probe sends only their first lines")
		}
		snapshot := snapshotOf(t, "host time 1230", claimOnFirst, firstCard("9000", "0"), "samples "+sample, "queue use "+use)
		if snapshot.GPUs[0].State != Busy || !snapshot.GPUs[1].IdleSince.IsZero() {
			t.Errorf("got %+v", snapshot.GPUs)
		}
		for _, sum := range snapshot.Queue.Use {
			for user := range sum.Seconds {
				if seconds := sum.Of(user, time.Unix(1230, 0)); !(seconds >= 0) {
					t.Errorf("%q has used %v seconds", user, seconds)
				}
			}
		}
	})
}

// The matrix of nvidia-smi topo -m only ranks cards, and takes none out of use.
func FuzzLinks(f *testing.F) {
	f.Add("\t\x1b[4mGPU0\tGPU1\tNIC0\tCPU Affinity\x1b[0m\nGPU0\t X \tNV4\tPIX\t0-7\nGPU1\tPHB\t X \tSYS\t0-7\nNIC0\tPIX\tSYS\t X ")
	f.Fuzz(func(t *testing.T, matrix string) {
		for _, gpu := range snapshotOf(t, tagged("links", matrix)).GPUs {
			if gpu.State != Free || len(gpu.Links) > 1 {
				t.Errorf("got %+v", gpu)
			}
			for _, link := range gpu.Links {
				if link.Rank < 0 || (link.Rank == 0) != (link.Name == "") {
					t.Errorf("got %+v", link)
				}
			}
		}
	})
}
