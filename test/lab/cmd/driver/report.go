//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/test/lab/gpu"
)

// idleSliceMiB is what a slice uses with no process on it.
const idleSliceMiB = 13

func printHeading(depth int, name string) { fmt.Println(strings.Repeat("    ", depth) + name) }

func printField(depth int, name, value string) {
	fmt.Printf("%-42s: %s\n", strings.Repeat("    ", depth)+name, value)
}

func mebibytes(amount int) string { return strconv.Itoa(amount) + " MiB" }

// printReport is nvidia-smi -q, whole or with -d PIDS.
func printReport(state gpu.State, devices []gpu.Device, isWhole bool) {
	fmt.Print("\n==============NVSMI LOG==============\n\n")
	printField(0, "Timestamp", "Mon Jan  4 09:30:00 2027")
	printField(0, "Attached GPUs", strconv.Itoa(len(state.Devices)))
	for _, device := range devices {
		fmt.Println("GPU", device.BusID())
		processes := slices.DeleteFunc(slices.Clone(state.Processes), func(p gpu.Process) bool { return p.Index != device.Index })
		if isWhole {
			printField(1, "Product Name", device.Model)
			printSlices(device, processes)
			printField(1, "Accounting Mode", "Disabled")
			printHeading(1, "FB Memory Usage")
			printField(2, "Total", mebibytes(device.MemoryMiB))
		}
		if state.Fault == gpu.HiddenProcesses {
			processes = nil
		}
		printProcesses(device, processes)
		fmt.Println()
	}
}

func printSlices(device gpu.Device, processes []gpu.Process) {
	for number, slice := range device.Slices {
		used := idleSliceMiB
		for _, process := range processes {
			if process.Slice == slice.UUID {
				used += process.MemoryMiB
			}
		}
		printHeading(1, "MIG Device")
		printField(2, "Index", strconv.Itoa(number))
		printField(2, "GPU Instance ID", strconv.Itoa(slice.Instance))
		printField(2, "Compute Instance ID", "0")
		printHeading(2, "Shared FB Memory Usage")
		printField(3, "Total", mebibytes(slice.MemoryMiB))
		printField(3, "Used", mebibytes(used))
		printHeading(2, "Shared BAR1 Memory")
		printField(3, "Total", mebibytes(slice.MemoryMiB/2))
		printField(3, "Used", mebibytes(0))
	}
}

func printProcesses(device gpu.Device, processes []gpu.Process) {
	if len(processes) == 0 {
		printField(1, "Processes", "None")
		return
	}
	printHeading(1, "Processes")
	for _, process := range processes {
		instance, compute, kind := "N/A", "N/A", "C"
		for _, slice := range device.Slices {
			if slice.UUID == process.Slice {
				instance, compute = strconv.Itoa(slice.Instance), "0"
			}
		}
		if process.Draws {
			kind = "G"
		}
		printField(2, "GPU instance ID", instance)
		printField(2, "Compute instance ID", compute)
		printField(2, "Process ID", strconv.Itoa(process.PID))
		printField(3, "Type", kind)
		printField(3, "Name", process.Name)
		printField(3, "Used GPU Memory", mebibytes(process.MemoryMiB))
	}
}

// printTopology is nvidia-smi topo -m, of a host with one network card.
func printTopology(state gpu.State) {
	header := "\t\x1b[4m"
	for _, device := range state.Devices {
		header += fmt.Sprint("GPU", device.Index, "\t")
	}
	fmt.Println(header + "NIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m")
	for _, from := range state.Devices {
		fmt.Print("GPU", from.Index, "\t")
		for _, to := range state.Devices {
			hasBoth := func(group []int) bool { return slices.Contains(group, from.Index) && slices.Contains(group, to.Index) }
			switch {
			case from.Index == to.Index:
				fmt.Print(" X \t")
			case slices.ContainsFunc(state.Linked, hasBoth):
				fmt.Print("NV12\t")
			default:
				fmt.Print("SYS\t")
			}
		}
		fmt.Println("PXB\t0-31\t0\t\tN/A")
	}
	fmt.Print("NIC0\t", strings.Repeat("PXB\t", len(state.Devices)), " X \n\nLegend:\n\n  X    = Self\n")
}
