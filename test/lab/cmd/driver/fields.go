//go:build linux

package main

import (
	"strconv"

	"github.com/fleet/fleet/test/lab/gpu"
)

const (
	notAvailable  = "[N/A]"
	requiresReset = "[GPU requires reset]"
)

type cell struct{ text, unit string }

// row holds the answer to every field that may be queried.
type row map[string]cell

func text(value string) cell             { return cell{text: value} }
func number(value int, unit string) cell { return cell{strconv.Itoa(value), unit} }

func cardCells(state gpu.State, device gpu.Device) row {
	used := device.MemoryUsedMiB
	for _, process := range state.Processes {
		if process.Index == device.Index {
			used += process.MemoryMiB
		}
	}
	cells := row{
		"index": number(device.Index, ""), "count": number(len(state.Devices), ""),
		"uuid": text(device.UUID), "gpu_uuid": text(device.UUID),
		"name": text(device.Model), "gpu_name": text(device.Model),
		"pci.bus_id": text(device.BusID()), "gpu_bus_id": text(device.BusID()),
		"memory.total":        number(device.MemoryMiB, "MiB"),
		"memory.used":         number(used, "MiB"),
		"memory.free":         number(max(device.MemoryMiB-used, 0), "MiB"),
		"utilization.gpu":     number(device.Utilization, "%"),
		"utilization.memory":  number(device.Utilization/2, "%"),
		"temperature.gpu":     number(30+device.Utilization/2, ""),
		"compute_mode":        text("Default"),
		"pstate":              text("P0"),
		"display_active":      text("Disabled"),
		"persistence_mode":    text("Enabled"),
		"driver_version":      text("595.71.05"),
		"compute_cap":         text("8.0"),
		"mig.mode.current":    text("Disabled"),
		"gpu_recovery_action": text("None"),
	}
	if device.MemoryNA {
		cells.set(notAvailable, "memory.total", "memory.used", "memory.free")
	}
	if device.ComputeProhibited {
		cells.set("Prohibited", "compute_mode")
	}
	if device.Exclusive {
		cells.set("Exclusive_Process", "compute_mode")
	}
	if device.UtilizationNA {
		cells.set(notAvailable, "utilization.gpu", "utilization.memory")
	}
	if device.MIG {
		cells.set("Enabled", "mig.mode.current")
		cells.set(notAvailable, "utilization.gpu", "utilization.memory")
	}
	if device.NeedsReset {
		cells.set("Reset", "gpu_recovery_action")
		cells.set(requiresReset, "pstate", "temperature.gpu")
		cells.set(notAvailable, "utilization.gpu", "utilization.memory")
	}
	if state.Fault == gpu.OldDriver {
		cells.set("418.87.01", "driver_version")
		delete(cells, "mig.mode.current")
		delete(cells, "gpu_recovery_action")
		delete(cells, "compute_cap")
	}
	return cells
}

func (r row) set(text string, fields ...string) {
	for _, field := range fields {
		r[field] = cell{text, r[field].unit}
	}
}

func appCells(process gpu.Process, device gpu.Device) row {
	return row{
		"gpu_name": text(device.Model), "gpu_bus_id": text(device.BusID()), "gpu_uuid": text(device.UUID),
		"pid":          number(process.PID, ""),
		"process_name": text(process.Name), "name": text(process.Name),
		"used_gpu_memory": number(process.MemoryMiB, "MiB"), "used_memory": number(process.MemoryMiB, "MiB"),
	}
}
