package gpuprobe

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleet/fleet/internal/hostdir"
)

func classifyText(text string) (Snapshot, error) {
	var look sections
	for line := range strings.SplitSeq(text, "\n") {
		look.add(line)
	}
	return classify(look, Options{})
}

const (
	soundLook = `host login ann
host cpu  1 0 1 7
host cpu  2 0 1 9
host MemTotal: 9
host MemAvailable: 3
claims ok
driver node: /dev/nvidia1
driver card: 0000:3b:00.0
driver Device Minor: 1
cards fields index,uuid,pci.bus_id,memory.total,memory.used,compute_mode,name
cards 0, GPU-aaaa, 00000000:3B:00.0, 24564, 3, Default, A5000
cards 1, GPU-bbbb, 00000000:AF:00.0, 24564, 3, Default, A5000
cards ok
processes  GPU 00000000:3B:00.0
processes      Processes
processes          Process ID : 7
processes              Name : /usr/bin/Xorg
processes  GPU 00000000:AF:00.0
processes      Processes : None
processes  ok
processes user /proc/7 bob
docker container {"id":"c1","name":"/c","status":"running","runtime":"nvidia","env":["NVIDIA_VISIBLE_DEVICES=1"]}
docker state ok
`
	lookEnds = "\nclaims.\ndriver.\ncards.\nprocesses.\ndocker.\nhost."
)

func isFree(gpu GPU) bool { return gpu.State == Free }

func FuzzProbeOutput(f *testing.F) {
	f.Add(soundLook)
	f.Add("claims ok\ndocker state ok\n" + splitHost + onInstance("6", "0"))
	f.Add("claims ok\ndocker state ok\n" + amdHost + "amd proc/7/vram_502:900000000\namd.")
	f.Add("claims ok\ndriver card: 0000:3b:00.0\ndriver GPU UUID: GPU-aaaa\ndriver Device Minor: 0\ndriver node: /dev/nvidia0\ncards absent\ndocker state absent")
	f.Fuzz(func(t *testing.T, text string) {
		snapshot, err := classifyText(text + lookEnds)
		if err != nil {
			return
		}
		for _, percent := range []*float64{snapshot.CPUPercent, snapshot.MemoryPercent} {
			if percent != nil && !(*percent >= 0 && *percent <= 100) {
				t.Fatalf("the load is %v %%", *percent)
			}
		}
		for i, gpu := range snapshot.GPUs {
			if i > 0 && gpu.Index <= snapshot.GPUs[i-1].Index || isFree(gpu) != (gpu.Reason == "") || isFree(gpu) && (gpu.UUID == "" || gpu.Holders != nil) {
				t.Fatalf("card %d of %+v", i, snapshot.GPUs)
			}
		}
		if !strings.Contains(text, "claims.") {
			if cut, _ := classifyText(text + strings.Replace(lookEnds, "claims.", "", 1)); slices.ContainsFunc(cut.GPUs, isFree) {
				t.Fatalf("a card is free though the claims were cut short: %+v", cut.GPUs)
			}
		}
	})
}

func asClaim(text string) string {
	return "claims claim\nclaims  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\nclaims  ") + "\n"
}

// Any login can write a claim. Neither another's file nor a job's own name may free a card that is claimed.
func FuzzClaims(f *testing.F) {
	f.Add("fleet-claim 1\njob j\ngpu GPU-bbbb\nport 80\n", "train\ngpu GPU-bbbb")
	f.Add("fleet-claim 2\nclaim\nok", "")
	f.Fuzz(func(t *testing.T, others, name string) {
		own := asClaim(hostdir.Claim{Job: "own", Name: name, User: name, GPUUUIDs: []string{"GPU-aaaa"}}.String())
		snapshot, err := classifyText(asClaim(others) + own + asClaim(others) + soundLook + lookEnds)
		if err != nil || snapshot.GPUs[0].State != Busy {
			t.Fatalf("got %+v, %v", snapshot.GPUs, err)
		}
		snapshot, _ = classifyText(own + strings.Replace(soundLook, "DEVICES=1", "DEVICES=void", 1) + lookEnds)
		if !isFree(snapshot.GPUs[1]) {
			t.Fatalf("the name holds a card: %+v", snapshot.GPUs[1])
		}
	})
}

func TestLimitsOfALook(t *testing.T) {
	var cards strings.Builder
	for index := range maxCards + 1 {
		fmt.Fprintf(&cards, "cards %d, GPU-%[1]d, 0:0:0.0, 1, 1, Default, A\n", index)
	}
	for more, words := range map[string]string{
		cards.String(): "256 cards",
		strings.Repeat("driver card: 0:0:0.0\n", 10_000): "256 cards",
		strings.Repeat("claims claim\n", maxHolders+1):   "50000 claims",
	} {
		if _, err := classifyText(soundLook + more + lookEnds); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestGroupsFitAndMixModelsOnlyForWhatIsLeft(t *testing.T) {
	cards := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) GPU {
		return GPU{
			Model:          rapid.SampledFrom([]string{"A10", "A100", "RTX A100", "L40S"}).Draw(t, "model"),
			State:          rapid.SampledFrom([]State{Free, Free, Free, Busy, Unknown}).Draw(t, "state"),
			MemoryTotalMiB: rapid.Ptr(rapid.IntRange(0, 80), true).Draw(t, "memory"),
		}
	}), 8, 24)
	for seed := range 400 {
		gpus, request := cards.Example(seed), Request{Count: 1 + seed%3, Model: []string{"", "a100"}[seed%2], MemoryMiB: seed % 5 * 3}
		unmixed := map[string]int{} // cards of each model that are in no group of their own kind
		for i := range gpus {
			gpus[i].Index = i
			if isFree(gpus[i]) && request.Fits(gpus[i]) {
				unmixed[gpus[i].Model]++
			}
		}
		for _, group := range request.Groups(gpus) {
			if slices.ContainsFunc(group, func(gpu GPU) bool { return !isFree(gpu) || !request.Fits(gpu) }) ||
				!slices.IsSortedFunc(group, func(a, b GPU) int { return a.Index - b.Index }) {
				t.Fatalf("seed %d: %+v for %+v", seed, group, request)
			}
			if !slices.ContainsFunc(group, func(gpu GPU) bool { return gpu.Model != group[0].Model }) {
				unmixed[group[0].Model] -= len(group)
			}
		}
		for model, count := range unmixed {
			if count >= request.Count {
				t.Fatalf("seed %d: %d cards of %s could have gone together", seed, count, model)
			}
		}
	}
}
