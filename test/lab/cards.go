package lab

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strconv"

	"github.com/fleet/fleet/test/lab/gpu"
)

// Card is what a test may change about one GPU.
type Card = gpu.Card

// Fault is a state of a host's whole driver.
type Fault = gpu.Fault

// The faults, and what nvidia-smi does under each.
const (
	NoFault         = gpu.NoFault
	Hang            = gpu.Hang            // answers only when the fault is lifted; only SIGKILL ends it
	DriverMismatch  = gpu.DriverMismatch  // exits 18
	NotLoaded       = gpu.NotLoaded       // exits 9
	BadInfoROM      = gpu.BadInfoROM      // prints valid rows and a warning, and exits 14
	OldDriver       = gpu.OldDriver       // does not know mig.mode.current, gpu_recovery_action or compute_cap
	HiddenProcesses = gpu.HiddenProcesses // counts the memory of processes, but does not list them
)

// UUID is that of the card with fleet's index: NVIDIA's GPUs come first, then their slices, and then AMD's cards.
func (h *Host) UUID(index int) string {
	if index >= h.firstAMD() {
		return h.amdCard(index - h.firstAMD()).uuid(h.spec.AMDPartitions > 1)
	}
	sum := sha256.Sum256(fmt.Append(nil, h.Name, "/", index))
	kind := "GPU"
	if index >= h.spec.GPUs {
		kind = "MIG"
	}
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", kind, sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func (h *Host) firstAMD() int {
	index := h.spec.GPUs
	for _, profiles := range h.spec.Slices {
		index += len(profiles)
	}
	return index
}

// Minor is the N of the card's /dev/nvidiaN.
func (h *Host) Minor(index int) int {
	if h.spec.Minors == nil {
		return index
	}
	return h.spec.Minors[index]
}

func (h *Host) newDriver() (state gpu.State) {
	state.Linked = h.spec.Linked
	nextSlice := h.spec.GPUs
	for index := range h.spec.GPUs {
		card := Card{Model: h.spec.Model, MemoryMiB: h.spec.MemoryMiB}
		for number, profile := range h.spec.Slices[index] {
			var parts, gigabytes int
			_, _ = fmt.Sscanf(profile, "%dg.%dgb", &parts, &gigabytes) // another profile has no memory
			slice := gpu.Slice{Profile: profile, UUID: h.UUID(nextSlice), MemoryMiB: gigabytes * 1000, Instance: 2 + 3*number}
			card.MIG, card.Slices = true, append(card.Slices, slice)
			nextSlice++
		}
		state.Devices = append(state.Devices, gpu.Device{Card: card, Index: index, Minor: h.Minor(index), UUID: h.UUID(index)})
	}
	return state
}

const informationFormat = "Model: \t\t %s\nIRQ:   \t\t %d\nGPU UUID: \t %s\nVideo BIOS: \t 92.00.36.00.02\nBus Type: \t PCIe\n" +
	"DMA Size: \t 47 bits\nDMA Mask: \t 0x7fffffffffff\nBus Location: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No\n"

func (h *Host) installDriver(files *tree) {
	const smi, hook, runtime = "/usr/bin/nvidia-smi", "/usr/bin/nvidia-container-runtime-hook", "/usr/bin/nvidia-container-runtime"
	files.remove(smi, hook, runtime, cdiHookPath, "/etc/cdi") // the machine may have the real ones
	h.installAMD(files)
	if h.spec.GPUs == 0 {
		return
	}
	if !h.spec.NoSMI {
		linkDriver(files, smi)
	}
	if !h.spec.NoToolkit {
		linkDriver(files, hook)
		linkDriver(files, runtime)
	}
	h.driver = h.newDriver()
	h.writeDriver(files)
	h.installCDI(files)
	for _, name := range gpu.ControlNodes {
		files.node(name, 1, 3) // null devices: the driver's own major could reach a real card
	}
	for _, device := range h.driver.Devices {
		files.node(device.Node(), 1, 3)
	}
	if h.spec.WSL {
		files.node("dxg", 1, 3)
	}
}

// linkDriver installs the stand-in as the program that path names.
func linkDriver(files *tree, path string) {
	program, err := buildDriver()
	files.err = cmp.Or(files.err, err)
	files.link(path, program)
}

func (h *Host) writeDriver(files *tree) {
	for _, device := range h.driver.Devices {
		information := fmt.Sprintf(informationFormat, device.Model, 100+device.Index, device.UUID, device.KernelBusID(), device.Minor)
		files.write("/run/proc-driver/nvidia/gpus/"+device.KernelBusID()+"/information", information, 0o444, 0)
		h.writeSlices(files, device)
	}
	state, _ := json.Marshal(h.driver) // plain data cannot fail
	files.write(gpu.StatePath, string(state), 0o644, 0)
}

// writeSlices makes the nodes of a GPU's slices, and the files that name them.
func (h *Host) writeSlices(files *tree, device gpu.Device) {
	for _, slice := range device.Slices {
		access := fmt.Sprintf("/run/proc-driver/nvidia/capabilities/gpu%d/mig/gi%d/ci0/access", device.Minor, slice.Instance)
		files.write(access, fmt.Sprintf("DeviceFileMinor: %d\nDeviceFileMode: 292\nDeviceFileModify: 1\n", device.SliceMinor(slice)), 0o444, 0)
		for _, node := range device.SliceNodes(slice) {
			if _, err := os.Stat(h.Path("/dev/" + node)); err != nil {
				files.node(node, 1, 3)
			}
		}
	}
}

func (h *Host) changeDriver(t T, change func(*gpu.State)) {
	t.Helper()
	h.lock.Lock()
	defer h.lock.Unlock()
	change(&h.driver)
	files := tree{root: h.root}
	h.writeDriver(&files)
	h.writeCDI(&files)
	must(t, files.err)
}

func (h *Host) needCard(t T, index int) {
	t.Helper()
	if index < 0 || index >= h.firstAMD()+h.spec.AMD*h.spec.AMDPartitions {
		t.Fatalf("%s has no card %d", h.Name, index)
	}
}

// SetCard changes what the driver reports of one of NVIDIA's GPUs.
func (h *Host) SetCard(t T, index int, change func(*Card)) {
	t.Helper()
	h.needCard(t, index)
	h.changeDriver(t, func(state *gpu.State) { change(&state.Devices[index].Card) })
}

// SetFault puts the driver into a fault, or with NoFault takes it out.
func (h *Host) SetFault(t T, fault Fault) {
	t.Helper()
	h.changeDriver(t, func(state *gpu.State) { state.Fault = fault })
}

// AddProcess has the driver list a process of the host on a card, for as long as it lives.
func (h *Host) AddProcess(t T, pid, index int, name string, memoryMiB int) {
	t.Helper()
	h.addProcess(t, gpu.Process{PID: pid, Index: index, Name: name, MemoryMiB: memoryMiB})
}

// AddGraphicsProcess is AddProcess for one that only draws.
func (h *Host) AddGraphicsProcess(t T, pid, index int, name string, memoryMiB int) {
	t.Helper()
	h.addProcess(t, gpu.Process{PID: pid, Index: index, Name: name, MemoryMiB: memoryMiB, Draws: true})
}

func (h *Host) addProcess(t T, process gpu.Process) {
	t.Helper()
	pid, index := process.PID, process.Index
	h.needCard(t, index)
	started := h.startTime(pid)
	if started == "" {
		t.Fatalf("%s has no process %d", h.Name, pid)
	}
	if index >= h.firstAMD() {
		h.addAMDProcess(t, pid, index-h.firstAMD(), process.MemoryMiB)
		return
	}
	process.Started = started
	h.changeDriver(t, func(state *gpu.State) {
		if index >= h.spec.GPUs {
			process.Slice = h.UUID(index)
			parent, _ := state.Find(process.Slice)
			process.Index = parent.Index
		}
		state.Processes = append(state.Processes, process)
	})
}

// StartProcess starts a process of login's that uses a card, until stop is called or the host is reset or closed.
func (h *Host) StartProcess(t T, login string, index int, name string, memoryMiB int) (stop func()) {
	t.Helper()
	h.needCard(t, index)
	pid, err := strconv.Atoi(h.Run(t, login, "setsid sleep infinity >/dev/null 2>&1 & echo $!"))
	must(t, err)
	h.AddProcess(t, pid, index, name, memoryMiB)
	started := h.startTime(pid)
	return func() {
		t.Helper()
		if h.startTime(pid) == started {
			h.kill(t, "KILL", pid)
		}
	}
}
