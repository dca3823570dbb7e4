package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/fleet/fleet/test/lab/gpu"
)

const (
	// CDIPath is where a host with CDI has the file that names its cards.
	CDIPath     = "/etc/cdi/nvidia.yaml"
	cdiHookPath = "/usr/bin/nvidia-cdi-hook"
)

// installCDI gives the host the part of the toolkit that has Docker 29 and Podman take cards from a file.
func (h *Host) installCDI(files *tree) {
	if h.spec.CDI {
		files.write(cdiHookPath, "#!/bin/sh\n", 0o755, 0) // the real one only tends the driver's libraries
	}
	h.writeCDI(files)
}

// writeCDI has the file follow the driver. An unchanged one is left alone, since engines watch it.
func (h *Host) writeCDI(files *tree) {
	if !h.spec.CDI {
		return
	}
	text := cdiSpec(h.devicesWith(h.cdiMinors))
	if present, _ := os.ReadFile(h.Path(CDIPath)); string(present) != text {
		files.write(CDIPath, text, 0o644, 0)
	}
}

// devicesWith returns the driver's devices as they were when they had these minors, or as they are for nil.
func (h *Host) devicesWith(minors []int) (devices []gpu.Device) {
	for _, device := range h.driver.Devices {
		if minors != nil {
			device.Minor = minors[device.Index]
		}
		devices = append(devices, device)
	}
	return devices
}

// cdiSpec has the shape that nvidia-ctk writes.
func cdiSpec(devices []gpu.Device) string {
	var text strings.Builder
	writeNodes := func(indent string, nodes []string) {
		fmt.Fprintf(&text, "%scontainerEdits:\n%[1]s    deviceNodes:\n", indent)
		for _, node := range nodes {
			fmt.Fprintf(&text, "%s        - path: /dev/%s\n", indent, node)
		}
	}
	writeDevice := func(name string, nodes ...string) {
		fmt.Fprintf(&text, "    - name: %q\n", name)
		writeNodes("      ", nodes)
	}
	text.WriteString("---\ncdiVersion: 0.5.0\nkind: nvidia.com/gpu\ndevices:\n")
	var all []string
	for _, device := range devices {
		writeDevice(strconv.Itoa(device.Index), device.Node())
		writeDevice(device.UUID, device.Node())
		for number, slice := range device.Slices {
			nodes := append(device.SliceNodes(slice), device.Node())
			writeDevice(fmt.Sprint(device.Index, ":", number), nodes...)
			writeDevice(slice.UUID, nodes...)
		}
		all = append(all, device.Node())
	}
	writeDevice("all", all...)
	writeNodes("", gpu.ControlNodes)
	text.WriteString("    env:\n        - NVIDIA_VISIBLE_DEVICES=void\n")
	return text.String()
}

// SetCDIMinors makes the CDI file stale, as if it was written at a boot when the cards had these minors. nil renews it.
func (h *Host) SetCDIMinors(t T, minors []int) {
	t.Helper()
	h.changeDriver(t, func(*gpu.State) { h.cdiMinors = minors })
}

// SetHookMinors has the hook give out the nodes that the cards would have with these minors. nil mends it.
func (h *Host) SetHookMinors(t T, minors []int) {
	t.Helper()
	h.lock.Lock()
	defer h.lock.Unlock()
	given := map[string]string{}
	for i, device := range h.devicesWith(minors) {
		given[h.driver.Devices[i].Node()] = device.Node()
	}
	text, _ := json.Marshal(given) // plain data cannot fail
	files := tree{root: h.root}
	files.write(gpu.HookNodesPath, string(text), 0o644, 0)
	must(t, files.err)
}
