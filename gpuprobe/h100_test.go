package gpuprobe

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// h100 classifies what a real H100 80GB HBM3 with driver 580.178.04 has printed in a state. Each of extra is one more line.
func h100(t *testing.T, state string, extra ...string) GPU {
	t.Helper()
	lines := []string{
		"host login root", "claims ok", "driver card: 0000:00:06.0", "processes  GPU 00000000:00:06.0", "processes      Processes",
		"cards fields index,uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,compute_mode,pstate,mig.mode.current,gpu_recovery_action,name",
	}
	for section, name := range map[string]string{"driver": "information", "cards": state + ".cards"} {
		text, err := os.ReadFile("testdata/h100/" + name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			lines = append(lines, section+" "+strings.TrimSuffix(line, "\n"))
		}
	}
	lines = append(lines, extra...)
	var s sections
	for _, line := range append(lines, "cards ok", "processes  ok", "docker state absent", "claims.", "driver.", "cards.", "processes.", "docker.", "host.") {
		s.add(line)
	}
	snapshot, err := classify(s, Options{})
	if err != nil || len(snapshot.GPUs) != 1 {
		t.Fatalf("got %+v: %v", snapshot.GPUs, err)
	}
	return snapshot.GPUs[0]
}

func TestARealH100(t *testing.T) {
	// The process is that of the real run, in the form of nvidia-smi -q.
	seen := []string{
		"processes          Process ID : 1170", "processes              Name : python", "processes              Used GPU Memory : 2790 MiB",
		"processes user /proc/1170 root", "processes sessions /proc/1170 40 1",
	}
	claimed := append([]string{
		"claims claim supervised", "claims  fleet-claim 1", "claims  job a", "claims  name low", "claims  user alice",
		"claims  gpu GPU-99c72f03-2d69-c65f-9c67-1bf4f6428b4b", "claims  session boot 40 1",
	}, seen...)
	for want, gpu := range map[string]GPU{
		"free 0/81559 [] false map[]":                                                             h100(t, "idle"),
		"busy 2799/81559 [{process python (pid 1170) root}] true map[]":                           h100(t, "pytorch", seen...),
		"busy 2799/81559 [{claim low alice} {process python (pid 1170) alice}] false map[a:2790]": h100(t, "pytorch", claimed...),
	} {
		var holders []string
		for _, h := range gpu.Holders {
			holders = append(holders, fmt.Sprintf("{%s %s %s}", h.Kind, h.Name, h.User))
		}
		got := fmt.Sprintf("%s %d/%d %v %t %v", gpu.State, *gpu.MemoryUsedMiB, *gpu.MemoryTotalMiB, holders, gpu.HasOutsider, gpu.MemoryByJob)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
