//go:build linux

package main

import (
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleet/fleet/test/lab/gpu"
)

type request struct {
	gpuFields, appFields, format, ids, display []string
	isReport, isTopology                       bool
}

// smi is nvidia-smi, and returns its exit code. Like the real one, it prints its errors on stdout.
func smi(args []string) int {
	asked, ok := parse(args)
	if !ok {
		return fail(2, "Invalid combination of input arguments. Please run 'nvidia-smi -h' for help.")
	}
	state, err := loadOnceResponsive()
	switch {
	case err != nil:
		return fail(255, "Failed to initialize NVML: %v", err)
	case state.Fault == gpu.DriverMismatch:
		return fail(18, "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 595.80")
	case state.Fault == gpu.NotLoaded:
		return fail(9, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "+
			"Make sure that the latest NVIDIA driver is installed and running.\n")
	}
	if field, found := asked.unknownField(state); found {
		return fail(2, "Field %q is not a valid field to query.\n", field)
	}
	devices, ok := asked.devices(state)
	if !ok {
		return fail(6, "No devices were found")
	}
	for _, device := range devices {
		if device.Lost {
			return fail(15, "Unable to determine the device handle for GPU %s: Unknown Error", device.BusID()[4:])
		}
	}
	switch {
	case asked.gpuFields != nil:
		printCards(asked, state, devices)
	case asked.appFields != nil:
		printApps(asked, state, devices)
	case asked.isReport:
		printReport(state, devices, asked.display == nil)
	case asked.isTopology:
		printTopology(state)
	default:
		printList(devices)
	}
	if state.Fault == gpu.BadInfoROM {
		return fail(14, "WARNING: infoROM is corrupted at gpu %s", devices[0].BusID()[4:])
	}
	return 0
}

func fail(code int, format string, args ...any) int {
	fmt.Printf(format+"\n", args...)
	return code
}

// loadOnceResponsive waits out a hang, deaf to every signal that a process can be deaf to.
func loadOnceResponsive() (gpu.State, error) {
	for {
		state, err := gpu.Load()
		if err != nil || state.Fault != gpu.Hang {
			return state, err
		}
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		time.Sleep(200 * time.Millisecond)
	}
}

func parse(args []string) (asked request, ok bool) {
	if slices.Equal(args, []string{"topo", "-m"}) {
		return request{isTopology: true}, true
	}
	lists := map[string]*[]string{
		"--query-gpu": &asked.gpuFields, "--query-compute-apps": &asked.appFields,
		"--format": &asked.format, "-i": &asked.ids, "--id": &asked.ids, "-d": &asked.display,
	}
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		if name == "-L" || name == "--list-gpus" {
			continue
		}
		if name == "-q" {
			asked.isReport = true
			continue
		}
		if !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		if lists[name] == nil || value == "" {
			return asked, false
		}
		*lists[name] = strings.Split(value, ",")
	}
	if asked.gpuFields == nil && asked.appFields == nil {
		return asked, asked.format == nil && (asked.display == nil || asked.isReport && slices.Equal(asked.display, []string{"PIDS"}))
	}
	return asked, slices.Contains(asked.format, "csv") && (asked.gpuFields == nil || asked.appFields == nil)
}

func (r request) unknownField(state gpu.State) (string, bool) {
	known := cardCells(state, gpu.Device{})
	if r.appFields != nil {
		known = appCells(gpu.Process{}, gpu.Device{})
	}
	for _, field := range slices.Concat(r.gpuFields, r.appFields) {
		if _, ok := known[field]; !ok {
			return field, true
		}
	}
	return "", false
}

func (r request) devices(state gpu.State) ([]gpu.Device, bool) {
	if r.ids == nil {
		return state.Devices, len(state.Devices) > 0
	}
	var devices []gpu.Device
	for _, id := range r.ids {
		device, found := state.Find(id)
		if !found {
			return nil, false
		}
		devices = append(devices, device)
	}
	return devices, true
}

func printList(devices []gpu.Device) {
	for _, device := range devices {
		fmt.Printf("GPU %d: %s (UUID: %s)\n", device.Index, device.Model, device.UUID)
		for number, slice := range device.Slices {
			fmt.Printf("  MIG %-11s Device %2d: (UUID: %s)\n", slice.Profile, number, slice.UUID)
		}
	}
}

func printCards(asked request, state gpu.State, devices []gpu.Device) {
	asked.printHeader(asked.gpuFields, cardCells(state, gpu.Device{}))
	for _, device := range devices {
		asked.printRow(asked.gpuFields, cardCells(state, device))
	}
}

func printApps(asked request, state gpu.State, devices []gpu.Device) {
	asked.printHeader(asked.appFields, appCells(gpu.Process{}, gpu.Device{}))
	if state.Fault == gpu.HiddenProcesses {
		return
	}
	for _, device := range devices {
		for _, process := range state.Processes {
			if process.Index == device.Index && !process.Draws {
				asked.printRow(asked.appFields, appCells(process, device))
			}
		}
	}
}

func (r request) printHeader(fields []string, cells row) {
	if slices.Contains(r.format, "noheader") {
		return
	}
	titles := slices.Clone(fields)
	for i, field := range fields {
		if unit := cells[field].unit; unit != "" {
			titles[i] += " [" + unit + "]"
		}
	}
	fmt.Println(strings.Join(titles, ", "))
}

func (r request) printRow(fields []string, cells row) {
	texts := make([]string, len(fields))
	for i, field := range fields {
		cell := cells[field]
		texts[i] = cell.text
		if cell.unit != "" && cell.text != notAvailable && !slices.Contains(r.format, "nounits") {
			texts[i] += " " + cell.unit
		}
	}
	fmt.Println(strings.Join(texts, ", "))
}
