package amd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
)

func (n *node) renderName() string { return fmt.Sprint("renderD", n.renderMinor) }

func (n *node) renderPath() string { return "/dev/dri/" + n.renderName() }

// bus returns the PCI address of its GPU. The function's number tells partitions apart.
func (n *node) bus() string {
	return driver.BusAddress(fmt.Sprintf("%x:%x:%x.0", n.domain, n.location>>8&0xff, n.location>>3&0x1f))
}

func (n *node) partition() uint64 { return n.location & 7 }

// uuid is rocminfo's for its GPU. Some Radeons have none, and go by their slot.
func (n *node) uuid() string {
	if n.uniqueID == 0 {
		return fmt.Sprintf("GPU-amd-%04x-%04x", n.domain, n.location&^7)
	}
	return fmt.Sprintf("GPU-%016x", n.uniqueID)
}

// integratedArchitectures are those of the graphics within AMD's processors. The kernel has no mark for them.
var integratedArchitectures = []uint64{70000, 80001, 90002, 90009, 90012, 100103, 100303, 100305, 100306, 100307, 110003}

// mostIntegratedMiB is as much as a BIOS sets aside for them by default, and less than any card has that ROCm runs on.
const mostIntegratedMiB = 2048

func (fs sysfs) isIntegrated(n *node) bool {
	const strixFamily = 1105
	total := fs.deviceMiB(n, "mem_info_vram_total")
	return n.cpuCores > 0 || slices.Contains(integratedArchitectures, n.architecture) || n.architecture/100 == strixFamily ||
		total != nil && *total > 0 && *total <= mostIntegratedMiB
}

// model returns the name that the board has for itself, else libdrm's, else its architecture.
func (fs sysfs) model(n *node) string {
	name := cmp.Or(fs.deviceFile(n, "product_name"), fs.libdrmName(n))
	if name == "" {
		name = fmt.Sprintf("gfx%d%x%x", n.architecture/10000, n.architecture/100%100, n.architecture%100)
	}
	return "AMD " + strings.TrimPrefix(name, "AMD ")
}

func (fs sysfs) libdrmName(n *node) string {
	for _, line := range fs.files["/usr/share/libdrm/amdgpu.ids"] {
		cells := strings.SplitN(line, ",", 3)
		isSame := func(i int, file string) bool {
			return strings.EqualFold("0x"+strings.TrimSpace(cells[i]), fs.deviceFile(n, file))
		}
		if len(cells) == 3 && isSame(0, "device") && isSame(1, "revision") {
			return strings.TrimSpace(cells[2])
		}
	}
	return ""
}
