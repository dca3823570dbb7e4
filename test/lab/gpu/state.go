// Package gpu is the state of the stand-in NVIDIA driver: the lab writes it, and the driver's programs read it.
package gpu

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// StatePath is where a host keeps its State.
const StatePath = "/run/nvidia-stand-in.json"

// Card is what a test may change about one GPU.
type Card struct {
	Model             string
	MemoryMiB         int
	MemoryUsedMiB     int // on top of what the card's processes use
	Utilization       int
	MemoryNA          bool // unified memory: the memory figures read [N/A]
	ComputeProhibited bool
	NeedsReset        bool
	MIG               bool
	Slices            []Slice // where MIG is on
	Exclusive         bool    // its compute mode lets one process use it
	UtilizationNA     bool
	Lost              bool // fell off the bus: fails every call that includes it
}

// Slice is a MIG device.
type Slice struct {
	Profile, UUID string
	MemoryMiB     int
	Instance      int // its GPU instance's id, which is not its index
}

// Device is a Card with the names that it keeps for life.
type Device struct {
	Card
	Index, Minor int
	UUID         string
}

// BusID is the PCI address as nvidia-smi prints it. Indexes ascend with it, as on real hosts.
func (d Device) BusID() string { return fmt.Sprintf("00000000:%02X:00.0", 0x1a+d.Index) }

// KernelBusID is the PCI address as /proc spells it.
func (d Device) KernelBusID() string { return strings.ToLower(d.BusID()[4:]) }

// Fault is a state of the whole driver.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	Hang
	DriverMismatch
	NotLoaded
	BadInfoROM
	OldDriver
	HiddenProcesses
)

// Process is a process that computes on a card.
type Process struct {
	PID       int
	Started   string // tells it from a later process with the same id
	Index     int    // of its GPU
	Slice     string // the UUID of its slice there, or ""
	Name      string
	MemoryMiB int
	Draws     bool // it has only a graphics context
}

// StartTime reads when a process started, from the proc file system at proc. It is empty once the process has ended.
func StartTime(proc string, pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("%s/%d/stat", proc, pid))
	if err != nil {
		return ""
	}
	const state, startTime = 0, 19 // counted from after the name, which may hold anything
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	return fields[startTime]
}

// State is one host's driver.
type State struct {
	Devices   []Device
	Processes []Process
	Fault     Fault
	Linked    [][]int // groups of indexes that NVLink joins
}

// Load reads the state of the host that the caller runs on, leaving out processes that have ended.
func Load() (State, error) {
	var state State
	data, err := os.ReadFile(StatePath)
	if err != nil {
		return state, err
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return state, err
	}
	var live []Process
	for _, process := range state.Processes {
		if StartTime("/proc", process.PID) == process.Started {
			live = append(live, process)
		}
	}
	state.Processes = live
	return state, nil
}

// Find looks a device up by index, UUID or PCI address, or by a name of one of its slices, and never by minor.
func (s State) Find(id string) (Device, bool) {
	for _, device := range s.Devices {
		names := []string{strconv.Itoa(device.Index), device.UUID, device.BusID(), device.KernelBusID()}
		for number, slice := range device.Slices {
			names = append(names, slice.UUID, fmt.Sprint(device.Index, ":", number))
		}
		for _, name := range names {
			if strings.EqualFold(id, name) {
				return device, true
			}
		}
	}
	return Device{}, false
}

// ControlNodes are the nodes in /dev that belong to no one card.
var ControlNodes = []string{"nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"}

// Node is the device's name in /dev.
func (d Device) Node() string { return "nvidia" + strconv.Itoa(d.Minor) }

// SliceMinor is that of the node which admits to a slice's one compute instance, by the driver's fixed table.
func (d Device) SliceMinor(slice Slice) int { return 4 + 135*d.Minor + 9*slice.Instance }

// SliceNodes are the names in /dev of the nodes that admit to a slice: its GPU instance's and its compute instance's.
func (d Device) SliceNodes(slice Slice) []string {
	const prefix = "nvidia-caps/nvidia-cap"
	return []string{prefix + strconv.Itoa(d.SliceMinor(slice)-1), prefix + strconv.Itoa(d.SliceMinor(slice))}
}
