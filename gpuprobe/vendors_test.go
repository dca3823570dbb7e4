package gpuprobe

import (
	"fmt"
	"strings"
	"testing"
)

func tagged(section, text string) string {
	return section + " " + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n"+section+" ") + "\n"
}

func classified(t *testing.T, text string) Snapshot {
	t.Helper()
	snapshot, err := classifyText("host login ann\nclaims ok\n" + text + "\ndocker state ok\namd.\nlinks." + lookEnds)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func statesOf(snapshot Snapshot) string {
	var states []string
	for _, gpu := range snapshot.GPUs {
		states = append(states, string(gpu.State))
	}
	return strings.Join(states, " ")
}

func reportedSlice(index, instance, compute, processors, total int, used string) string {
	return fmt.Sprintf(`report     MIG Device
report         Index : %d
report         GPU Instance ID : %d
report         Compute Instance ID : %d
report         Device Attributes
report             Shared
report                 Multiprocessor count : %d
report         Shared FB Memory Usage
report             Total : %d MiB
report             Used : %s
report         Shared BAR1 Memory
report             Total : 7 MiB
report             Used : 0 MiB
`, index, instance, compute, processors, total, used)
}

// splitHost has a GPU of three slices, of which the first two are compute instances in one memory.
var splitHost = tagged("cards", `
fields index,uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,mig.mode.current,name
0, GPU-aaaa, 00000000:3B:00.0, [Insufficient Permissions], [Insufficient Permissions], [N/A], Enabled, NVIDIA A30
ok
list GPU 0: NVIDIA A30 (UUID: GPU-aaaa)
list   MIG 1c.3g.18gb  Device  0: (UUID: MIG-s0)
list   MIG 2c.3g.18gb  Device  1: (UUID: MIG-s1)
list   MIG 1g.6gb      Device  2: (UUID: MIG-s2)
access /proc/driver/nvidia/capabilities/gpu4/mig/gi1/ci0/access:DeviceFileMinor: 553
access /proc/driver/nvidia/capabilities/gpu4/mig/gi1/ci1/access:DeviceFileMinor: 554
access /proc/driver/nvidia/capabilities/gpu4/mig/gi6/ci0/access:DeviceFileMinor: 598
report GPU 00000000:3B:00.0
`+reportedSlice(0, 1, 0, 14, 17900, "20 MiB")+reportedSlice(1, 1, 1, 28, 17900, "20 MiB")+reportedSlice(2, 6, 0, 14, 5952, "12 MiB")) +
	tagged("driver", "card: 0000:3b:00.0\nDevice Minor: 4") +
	tagged("processes", " GPU 00000000:3B:00.0\n     Processes\n ok")

func onInstance(instance, compute string) string {
	return tagged("processes", "         GPU instance ID : "+instance+"\n         Compute instance ID : "+compute+
		"\n         Process ID : 7\n             Name : python\n             Used GPU Memory : 300 MiB")
}

func TestSlices(t *testing.T) {
	request := func(id string) string {
		return inspected(`"requests":[{"Driver":"nvidia","DeviceIDs":["` + id + `"]}]`)
	}
	withNodes := func(paths ...string) string {
		return inspected(`"devices":[{"PathOnHost":"/dev/nvidia4"}],"mounts":["/dev/nvidia-caps` + strings.Join(paths, `","/dev/nvidia-caps`) + `"]`)
	}
	for name, c := range map[string]struct{ more, want string }{
		"with the node of one slice":          {withNodes("/nvidia-cap597", "/nvidia-cap598"), "unusable unusable free busy"},
		"of one in the same memory":           {withNodes("/nvidia-cap553"), "unusable unusable busy free"},
		"of one that is gone":                 {withNodes("/nvidia-cap580"), "unusable unusable busy busy"},
		"of one, and the folder of all":       {withNodes("/nvidia-cap598", "/"), "unusable unusable busy busy"},
		"idle":                                {"", "unusable unusable free free"},
		"a process, by its instance":          {onInstance("6", "0"), "unusable unusable free busy"},
		"one in the same memory":              {onInstance("1", "0"), "unusable unusable busy free"},
		"one on a slice that is not told":     {onInstance("N/A", "N/A"), "unusable unusable unknown unknown"},
		"a container by UUID":                 {request("MIG-s2"), "unusable unusable free busy"},
		"by GPU and slice":                    {request("0:0"), "unusable unusable busy free"},
		"by fleet's index, which is no name":  {request("3"), "unusable unusable free free"},
		"of the whole GPU":                    {request("GPU-aaaa"), "unusable unusable busy busy"},
		"with the GPU's node and one slice":   {request("MIG-s2") + "\ndocker nodes c1 0 nvidia4", "unusable unusable free busy"},
		"with the GPU's node alone":           {inspected(`"devices":[{"PathOnHost":"/dev/nvidia4"}]`), "unusable unusable busy busy"},
		"a claim on a slice":                  {asClaim("fleet-claim 1\ngpu MIG-s2\nparent GPU-aaaa"), "unusable unusable free busy"},
		"on one from before a split":          {asClaim("fleet-claim 1\ngpu MIG-old\nparent GPU-aaaa"), "unusable unusable busy busy"},
		"on the whole GPU":                    {asClaim("fleet-claim 1\ngpu GPU-aaaa"), "unusable unusable busy busy"},
		"a slice whose memory cannot be read": {tagged("cards", reportedSlice(2, 6, 0, 14, 5952, "N/A")), "unusable unusable free unknown"},
	} {
		if got := statesOf(classified(t, splitHost+c.more)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	snapshot := classified(t, splitHost)
	slice, access := snapshot.GPUs[3], snapshot.AccessTo([]string{"MIG-s2"})
	got := fmt.Sprintln(slice.Model, *slice.MemoryTotalMiB, slice.IsAmong([]int{0}), slice.IsAmong([]int{2}), access.Nodes, access.OtherNodes)
	if want := "NVIDIA A30 MIG 1g.6gb 5952 true false [/dev/nvidia4] []\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAJobGetsIndexesOnlyWhereTheyAreCUDAs(t *testing.T) {
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"sound cards":          {nil, "1"},
		"one needs a reset":    {[]string{"cards 0, GPU-aaaa, 00000000:3B:00.0, 24564, 3, 0, Default, [GPU requires reset], A"}, "GPU-bbbb"},
		"not in the bus order": {[]string{"cards 0, GPU-aaaa, 00000000:C1:00.0, 24564, 3, 0, Default, P8, A"}, "GPU-bbbb"},
		"one is hidden":        {[]string{"driver card: 0000:01:00.0"}, "GPU-bbbb"},
		"MPS":                  {[]string{onFirst("7", "C", "nvidia-cuda-mps-server", "28 MiB")}, "GPU-bbbb"},
	} {
		env := snapshotOf(t, c.lines...).AccessTo([]string{"GPU-bbbb"}).ProcessEnv()
		if got := env[len(env)-1]; got != "CUDA_VISIBLE_DEVICES="+c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestLinks(t *testing.T) {
	const header = "\t\x1b[4mGPU0\tGPU1\tNIC0\tCPU Affinity\x1b[0m\n"
	for matrix, want := range map[string]string{
		header + "GPU0\t X \tNV4\tPIX\t0-7\nGPU1\tNV4\t X \tSYS\t0-7\nNIC0\tPIX\tSYS\t X ": "{NV4 9 true}",
		header + "GPU0\t X \tPHB\tPIX\t0-7\nGPU1\tPHB\t X \tSYS\t0-7":                      "{PHB 3 false}",
		header + "GPU0\t X \tC2C\tPIX\t0-7\nGPU1\tC2C\t X \tSYS\t0-7":                      "{ 0 false}",
		header + "GPU0\t X \tNV4\tSYS\nGPU1\tNV4\t X \tSYS\nGPU2\tSYS\tSYS\t X ":           "{ 0 false}", // of other cards
		"Failed to run topology matrix":                                                    "{ 0 false}",
	} {
		if got := fmt.Sprint(snapshotOf(t, tagged("links", matrix)).GPUs[0].Links["GPU-bbbb"]); got != want {
			t.Errorf("got %s, want %s, of\n%s", got, want, matrix)
		}
	}
}

func kfdNode(number, architecture, location, minor int, uniqueID string) string {
	prefix := fmt.Sprint("amd topology/nodes/", number)
	return tagged(prefix+"/properties:", fmt.Sprintf("simd_count 96\ngfx_target_version %d\nlocation_id %d\ndrm_render_minor %d\nunique_id %s",
		architecture, location, minor, uniqueID)) + fmt.Sprintf("%s/gpu_id:50%d\namd /dev/dri/renderD%d:open\n", prefix, number, minor)
}

func drmDevice(minor, totalMiB int) string {
	return fmt.Sprintf("amd renderD%d/device/mem_info_vram_total:%d\namd renderD%[1]d/device/mem_info_vram_used:26000000\n", minor, totalMiB<<20)
}

// amdHost has integrated graphics, a Radeon with no id, and a card with one. Node 10 sorts before node 2 as text.
var amdHost = strings.ReplaceAll("cards absent\namd /dev/kfd:open\namd proc:listed\namd topology/nodes/0/properties:simd_count 0\n"+
	kfdNode(10, 90010, 0x0300, 130, "18000000000000000000")+drmDevice(130, 65520)+
	kfdNode(1, 110003, 0x6400, 128, "0")+drmDevice(128, 4096)+
	kfdNode(2, 110002, 0x2300, 129, "0")+drmDevice(129, 8176), "properties: ", "properties:") + tagged("amd", `
renderD129/device/device:0x7480
renderD129/device/revision:0xcf
/usr/share/libdrm/amdgpu.ids:7480,	C1,	AMD Radeon RX 7700S
/usr/share/libdrm/amdgpu.ids:7480,	CF,	AMD Radeon RX 7600
`)

func TestAMD(t *testing.T) {
	for name, c := range map[string]struct{ more, want string }{
		"idle":                             {"", "free free"},
		"a process with memory":            {"amd proc/7/vram_5010:900000000\namd proc/7/vram_502:8192", "free busy"},
		"one with only a queue":            {"amd proc/7/queues/0/gpuid:502", "busy free"},
		"one that cannot be read":          {"amd proc:closed", "unknown unknown"},
		"load with no process":             {"amd renderD129/device/gpu_busy_percent:100", "unknown free"},
		"a container with a node":          {inspected(`"devices":[{"PathOnHost":"/dev/dri/renderD130"}]`), "free busy"},
		"with that of integrated graphics": {inspected(`"devices":[{"PathOnHost":"/dev/dri/renderD128"}]`), "free free"},
		"with all nodes":                   {inspected(`"devices":[{"PathOnHost":"/dev/dri"}]`), "busy busy"},
		"by its id":                        {inspected(`"runtime":"amd","env":["AMD_VISIBLE_DEVICES=0xF9CCD8A1C5080000"]`), "free busy"},
	} {
		if got := statesOf(classified(t, amdHost+c.more)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	snapshot := classified(t, amdHost)
	var got string
	for _, gpu := range snapshot.GPUs {
		got += fmt.Sprintln(gpu.Index, gpu.UUID, gpu.Model, *gpu.MemoryTotalMiB, snapshot.AccessTo([]string{gpu.UUID}).ProcessVariables[0])
	}
	const want = "0 GPU-amd-0000-2300 AMD Radeon RX 7600 8176 ROCR_VISIBLE_DEVICES=1\n" +
		"1 GPU-f9ccd8a1c5080000 AMD gfx90a 65520 ROCR_VISIBLE_DEVICES=GPU-f9ccd8a1c5080000\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	// ROCm would not count the integrated graphics, and take the Radeon's number for the next card.
	if got := statesOf(classified(t, strings.Replace(amdHost, "renderD128:open", "", 1))); got != "unusable free" {
		t.Errorf("with a node that is closed: %s", got)
	}
	if cut, _ := classifyText("host login ann\nclaims ok\ndocker state ok\n" + amdHost + lookEnds); statesOf(cut) != "unknown unknown" {
		t.Errorf("with an answer that is cut short: %s", statesOf(cut))
	}
}

func TestStrays(t *testing.T) {
	onSecond := strings.Replace(onFirst("7", "C", "python", "900 MiB"), "3B", "AF", 1)
	claim := strings.TrimSpace(asClaim("fleet-claim 1\njob a\ngpu GPU-aaaa\nsession boot 40 1"))
	for sessions, want := range map[string]int{"7 40 1": 1, "7 41 1": 0} {
		if got := snapshotOf(t, claim, onSecond, "processes sessions /proc/7 "+sessions).Strays["a"]; len(got) != want {
			t.Errorf("sessions %s: %+v", sessions, got)
		}
	}
}
