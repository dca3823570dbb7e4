package gpuprobe

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func look(t *testing.T, extra ...string) string {
	t.Helper()
	gpus := snapshotOf(t, extra...).GPUs
	return fmt.Sprint(gpus[0].State, " ", gpus[1].State)
}

// snapshotOf is a host with two cards whose minors are swapped, as the probe prints
// it. Each of extra is one more line. These are answers that the lab's Docker and driver cannot give.
func snapshotOf(t *testing.T, extra ...string) Snapshot {
	t.Helper()
	var s sections
	for _, line := range append(append([]string{
		"host login ann", "claims ok",
		"driver card: 0000:3b:00.0", "driver Device Minor: \t 1", "driver card: 0000:af:00.0", "driver Device Minor: \t 0",
		"cards fields index,uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,compute_mode,pstate,name",
	}, extra...),
		"processes  GPU 00000000:3B:00.0", "processes      Processes : None", "processes  GPU 00000000:AF:00.0", "processes      Processes : None",
		"cards 0, GPU-aaaa, 00000000:3B:00.0, 24564, 3, 0, Default, P8, NVIDIA RTX A5000",
		"cards 1, GPU-bbbb, 00000000:AF:00.0, 24564, 3, 0, Default, P8, NVIDIA RTX A5000",
		"cards ok", "processes  ok", "docker state ok", "claims.", "driver.", "cards.", "processes.", "docker.", "host.",
	) {
		for one := range strings.SplitSeq(line, "\n") {
			s.add(one)
		}
	}
	snapshot, err := classify(s, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// onFirst returns the lines by which nvidia-smi lists a process on the first card.
func onFirst(pid, kind, name, memory string) string {
	return "processes  GPU 00000000:3B:00.0\nprocesses      Processes\nprocesses          Process ID : " + pid +
		"\nprocesses              Type : " + kind + "\nprocesses              Name : " + name + "\nprocesses              Used GPU Memory : " + memory
}

func firstCard(memory, utilization string) string {
	return "cards 0, GPU-aaaa, 00000000:3B:00.0, 24564, " + memory + ", " + utilization + ", Default, P8, A"
}

func inspected(fields string) string {
	return `docker container {"id":"c1","name":"/c","status":"running",` + fields + "}"
}

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		want  string
		lines []string
	}{
		{"free free", nil},
		{"free busy", []string{inspected(`"requests":[{"Driver":"cdi","DeviceIDs":["nvidia.com/gpu=1"]}]`)}},
		{"busy busy", []string{inspected(`"requests":[{"Driver":"cdi","DeviceIDs":["nvidia.com/gpu=all"]}]`)}},
		{"free free", []string{inspected(`"requests":[{"Driver":"cdi","DeviceIDs":["vendor.com/fpga=0"]}]`)}},
		{"free free", []string{inspected(`"requests":[{"Driver":"amd","Count":-1,"Capabilities":[["gpu"]]}]`)}},
		{"busy busy", []string{inspected(`"requests":[{"Driver":"nvidia","DeviceIDs":["0"]},{"Driver":"nvidia","DeviceIDs":["gpu-BBBB"]}]`)}},
		{"free busy", []string{inspected(`"requests":[{"Capabilities":[["gpu"]]}],"env":["NVIDIA_VISIBLE_DEVICES=1"]`)}},
		{"free busy", []string{inspected(`"runtime":"nvidia","env":["NVIDIA_VISIBLE_DEVICES=all","NVIDIA_VISIBLE_DEVICES=0000:af:00.0"]`)}},
		{"busy free", []string{inspected(`"runtime":"nvidia","env":["NVIDIA_VISIBLE_DEVICES=runtime.nvidia.com/gpu=0"]`)}},
		{"free free", []string{inspected(`"runtime":"nvidia","env":["NVIDIA_VISIBLE_DEVICES=0,void"]`)}},
		{"busy busy", []string{inspected(`"runtime":"nvidia","env":["CUDA_VERSION=8.0"]`)}},
		{"free free", []string{inspected(`"runtime":"nvidia","env":["CUDA_VERSION=12","NVIDIA_REQUIRE_CUDA=x"]`)}},
		{"unknown unknown", []string{inspected(`"runtime":"runsc"`), "docker nodes c1 126"}},
		{"free busy", []string{inspected(`"runtime":"runsc"`), "docker nodes c1 0 nvidia0"}},
		{"unknown unknown", []string{`docker container {"id":`}},
		{"busy free", []string{`docker+container {"id":"c1","status":"running",`, `docker "devices":[{"PathOnHost":"/dev/nvidia1"}]}`}},
		{"busy free", []string{onFirst("7", "C", "train: fold 2", "Not available in WDDM driver model")}},
		{"busy free", []string{onFirst("Insufficient Permissions", "C", "", "N/A")}},
		{"free free", []string{onFirst("7", "C+G", "/opt/google/chrome/chrome --type=gpu-process --x=/a/b", "90 MiB")}},
		{"unknown unknown", []string{strings.Replace(onFirst("7", "C", "python", "90 MiB"), "3B", "01", 1)}},
		{"busy free", []string{firstCard("700", "100"), onFirst("7", "G", "python", "700 MiB")}},
		{"busy free", []string{firstCard("104", "0"), onFirst("6", "G", "Xorg", "4 MiB"), onFirst("7", "G", "python", "100 MiB"), "processes user /proc/7 bob"}},
		{"free free", []string{firstCard("1450", "3"), onFirst("6", "G", "/usr/lib/xorg/Xorg", "900 MiB"), onFirst("7", "G", "kitty", "540 MiB")}},
		{"busy free", []string{firstCard("1450", "99"), onFirst("6", "G", "/usr/lib/xorg/Xorg", "900 MiB"), onFirst("7", "G", "blender", "540 MiB")}},
		{"free free", []string{firstCard("30", "0"), onFirst("7", "C", "nvidia-cuda-mps-server", "28 MiB")}},
		{"busy free", []string{firstCard("600", "0"), onFirst("7", "C", "nvidia-cuda-mps-server", "590 MiB")}},
		{"busy free", []string{onFirst("7", "C", "nvidia-cuda-mps-server", "28 MiB"), onFirst("8", "M+C", "python", "300 MiB")}},
		{"unknown free", []string{firstCard("[N/A]", "[N/A]")}},
		{"free free", []string{firstCard("[N/A]", "0")}},
		{"unknown free", []string{"cards 0, GPU-aaaa, 00000000:3B:00.0, 24564, [Unknown Error], 0, Default, P8, A"}},
		{"free free", []string{"cards 0, GPU-aaaa, 00000000:3B:00.0, 24564, 3, [Unknown Error], Exclusive_Process, P8, A, B"}},
		{"unusable free", []string{"cards 0, GPU-aaaa, 00000000:3B:00.0, 24564, 3, [N/A], Default, [GPU requires reset], A"}},
		{"unknown unknown", []string{"claims claim", "claims  fleet-claim 9", "claims  cards aaaa"}},
		{"free free", []string{"claims claim", "claims  fleet-claim 1", "claims  name no cards"}},
	} {
		if got := look(t, c.lines...); got != c.want {
			t.Errorf("got %s, want %s, with:\n%s", got, c.want, strings.Join(c.lines, "\n"))
		}
	}
}

func TestLoad(t *testing.T) {
	facts := parseHost([]string{"cpu  100 0 100 700 100 0 0 0 50 0", "cpu  160 0 115 720 105 0 0 0 90 0", "MemTotal: 1000", "MemAvailable: 875"})
	if *facts.cpu != 75 || *facts.memory != 12.5 {
		t.Errorf("CPU %v %%, memory %v %%", *facts.cpu, *facts.memory)
	}
	if facts := parseHost([]string{"cpu  0 0 0 0", "cpu  50 0 0 50", "own S 1 1 1 0 0 0 0 0 0 0 1 2 3 4 20"}); *facts.cpu != 40 {
		t.Errorf("CPU %v %%, of which the look took 10", *facts.cpu)
	}
	if facts := parseHost([]string{"cpu  1 0 0 1"}); facts.cpu != nil || facts.memory != nil {
		t.Errorf("figures without readings: %+v", facts)
	}
}

func TestWhoseAProcessIs(t *testing.T) {
	claim := func(id string, more ...string) (lines []string) {
		for _, line := range append([]string{"fleet-claim 1", "job " + id, "gpu GPU-aaaa"}, more...) {
			lines = append(lines, "claims  "+line)
		}
		return append([]string{"claims claim supervised"}, lines...)
	}
	bare, process := slices.Clip(claim("a", "session boot 40 1")), onFirst("7", "C", "python", "900 MiB")
	const seen, inContainer = "processes sessions /proc/7 7 1", "processes cgroup /proc/7/cgroup:c0ffee"
	for name, c := range map[string]struct {
		lines []string
		want  string // whether there is an outsider, and each job's memory
	}{
		"a worker with a session of its own": {append(bare, process, "processes sessions /proc/7 7 40 40 1"), "false map[a:900]"},
		"somebody else's":                    {append(bare, process, seen), "true map[]"},
		"the job's container's":              {append(claim("a", "container c0ffee"), process, seen, inContainer), "false map[a:900]"},
		"another container's":                {append(claim("a", "container beef"), process, seen, inContainer), "true map[]"},
		"a container's that may be starting": {append(claim("a"), process, seen, inContainer), "false map[]"},
		"a hidden one that may be the job's": {append(bare, process), "false map[]"},
		"a hidden one beside the job's": {
			append(bare, process, onFirst("8", "C", "python", "50 MiB"), "processes sessions /proc/8 40"), "true map[a:50]",
		},
		"a hidden one on a held card": {append(claim("a", "kind hold", "session boot 40 1"), process), "true map[]"},
	} {
		gpu := snapshotOf(t, c.lines...).GPUs[0]
		if got := fmt.Sprint(gpu.HasOutsider, gpu.MemoryByJob); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
