package nvidia

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
)

const nodePrefix = "/dev/nvidia"

// kernelCards is what /proc/driver/nvidia and /dev tell.
type kernelCards struct {
	gpus  []*gpu // in PCI order, which is that of nvidia-smi's indexes
	nodes []string
	isWSL bool
}

func parseKernel(lines []string) kernelCards {
	var (
		kernel kernelCards
		minors []int
	)
	current := new(gpu)
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch key {
		case "node":
			kernel.isWSL = kernel.isWSL || value == "/dev/dxg"
			if minor := driver.Number(strings.TrimPrefix(value, nodePrefix)); minor != nil {
				minors = append(minors, *minor)
			}
		case "card":
			current = &gpu{Card: driver.Card{Bus: driver.BusAddress(value)}}
			kernel.gpus = append(kernel.gpus, current)
		case "Model":
			current.Model = value
		case "GPU UUID":
			if !strings.Contains(value, "?") {
				current.UUID = value
			}
		case "Device Minor":
			if driver.Number(value) != nil {
				current.Node = nodePrefix + value
			}
		case "GPU Excluded", "Blacklisted":
			if value == "Yes" {
				kernel.gpus = slices.DeleteFunc(kernel.gpus, func(g *gpu) bool { return g == current })
			}
		}
	}
	slices.SortFunc(kernel.gpus, func(a, b *gpu) int { return cmp.Compare(a.Bus, b.Bus) })
	slices.Sort(minors)
	for _, minor := range minors {
		kernel.nodes = append(kernel.nodes, nodePrefix+strconv.Itoa(minor))
	}
	if len(kernel.gpus) == 0 {
		for _, node := range kernel.nodes {
			kernel.gpus = append(kernel.gpus, &gpu{Card: driver.Card{Node: node}})
		}
	}
	for index, g := range kernel.gpus {
		g.Index = index
	}
	return kernel
}
