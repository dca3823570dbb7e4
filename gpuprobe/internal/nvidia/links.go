package nvidia

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
)

// pciePaths are nvidia-smi's words for the ways over PCIe, the slowest first.
var pciePaths = []string{"SYS", "NODE", "PHB", "PXB", "PIX"}

// addLinks reads nvidia-smi topo -m, whose first columns are the GPUs in order. It leaves a matrix of other cards unread.
func addLinks(gpus []*gpu, lines []string) {
	rows := map[string][]string{}
	for _, line := range lines {
		cells := strings.Fields(line)
		if len(cells) > len(gpus) && strings.HasPrefix(line, "GPU") {
			rows[cells[0]] = cells[1:]
		}
	}
	if len(rows) != len(gpus) {
		return
	}
	for place, g := range gpus {
		row := rows["GPU"+strconv.Itoa(place)]
		if g.Index != place || row == nil || row[place] != "X" {
			return
		}
	}
	for _, g := range gpus {
		g.Links = map[string]driver.Link{}
		for _, other := range gpus {
			if other != g {
				g.Links[other.UUID] = parseLink(rows["GPU"+strconv.Itoa(g.Index)][other.Index])
			}
		}
	}
}

func parseLink(word string) driver.Link {
	if word == "SOC" { // as older drivers call it
		word = "SYS"
	}
	if rank := slices.Index(pciePaths, word); rank >= 0 {
		return driver.Link{Name: word, Rank: rank + 1}
	}
	count, isNVLink := strings.CutPrefix(word, "NV")
	if lanes := driver.Number(count); isNVLink && lanes != nil && *lanes < 1000 {
		return driver.Link{Name: word, Rank: len(pciePaths) + *lanes, IsDirect: true}
	}
	return driver.Link{}
}
