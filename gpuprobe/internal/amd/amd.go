// Package amd reads AMD's cards from the kernel, and says how a job is given them.
package amd

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/job"
)

// Script defines the function that prints what Read takes.
//
//go:embed probe.sh
var Script string

// ControlNode is opened by every process that computes on any of the cards.
const ControlNode = "/dev/kfd"

// workingPercent is a load that no idle card shows.
const workingPercent = 50

// CountCards returns how many GPUs and partitions these lines tell of, at less cost than Read.
func CountCards(lines []string) int { return len(parse(lines).gpuNodes()) }

// Read returns the host's cards, numbered from firstIndex. Each partition of a GPU is a card.
func Read(output driver.Section, firstIndex int) (reading driver.Reading) {
	fs := parse(output.Lines)
	all := fs.gpuNodes()
	nodes := slices.DeleteFunc(slices.Clone(all), fs.isIntegrated)
	for _, n := range nodes {
		siblings := slices.DeleteFunc(slices.Clone(nodes), func(other *node) bool { return other.bus() != n.bus() })
		card := fs.card(n, siblings)
		card.Index = firstIndex + len(reading.Cards)
		card.Names = toolkitNames(n, all)
		if n.uniqueID == 0 || card.Parent != "" {
			card.VisibleAs = strconv.Itoa(slices.Index(all, n))
		}
		card.Closed = fs.whyClosed(n, card.VisibleAs != "")
		if !output.IsWhole {
			card.Unread = "AMD's driver does not answer"
		}
		reading.Cards = append(reading.Cards, card)
		for _, pid := range slices.Sorted(maps.Keys(fs.uses[n.gpuID])) {
			memory := int(fs.uses[n.gpuID][pid] / mebibyte)
			reading.Processes = append(reading.Processes, driver.Process{Card: card, PID: pid, MemoryMiB: &memory})
		}
	}
	addLinks(reading.Cards, nodes)
	return reading
}

// card describes a node. Its siblings are all the nodes of its GPU.
func (fs sysfs) card(n *node, siblings []*node) *driver.Card {
	first := siblings[0]
	card := &driver.Card{
		UUID: n.uuid(), Model: fs.model(first), Driver: fs.text("/sys/module/amdgpu/version"), Node: n.renderPath(), Bus: n.bus(),
		Groups:        fs.groups(ControlNode, n.renderPath()),
		MemoryUsedMiB: fs.deviceMiB(first, "mem_info_vram_used"),
	}
	if n.memBytes > 0 {
		card.MemoryTotalMiB = new(int(n.memBytes / mebibyte))
	}
	if len(siblings) == 1 {
		card.Utilization = driver.Number(fs.deviceFile(n, "gpu_busy_percent"))
		if total := fs.deviceMiB(n, "mem_info_vram_total"); total != nil && *total > 0 {
			card.MemoryTotalMiB = total
		}
	} else {
		card.Parent = first.uuid()
		card.UUID = fmt.Sprintf("%s-p%d", card.Parent, n.partition())
		card.Model += fmt.Sprintf(" 1/%d", len(siblings))
		if card.MemoryUsedMiB != nil { // that of the whole GPU, so what no process accounts for may be this partition's
			card.MemoryUsedMiB = new(fs.processesMiB(n) + max(*card.MemoryUsedMiB-fs.processesMiB(siblings...), 0))
		}
	}
	card.Unread = fs.whyUnread(n, card)
	return card
}

func (fs sysfs) processesMiB(nodes ...*node) (sum int) {
	for _, n := range nodes {
		for _, bytes := range fs.uses[n.gpuID] {
			sum += int(bytes / mebibyte)
		}
	}
	return sum
}

func (fs sysfs) whyUnread(n *node, card *driver.Card) string {
	switch {
	case card.MemoryUsedMiB == nil:
		return "its memory cannot be read in /sys/class/drm/" + n.renderName()
	case n.gpuID == "" || !fs.says("proc", "listed") || fs.says("proc", "closed"):
		return "its processes cannot be read in /sys/class/kfd/kfd/proc"
	case len(fs.uses[n.gpuID]) == 0 && card.Utilization != nil && *card.Utilization >= workingPercent:
		return "it works with no process to be seen" // the kernel lists none that only draws
	}
	return ""
}

// whyClosed says why this login cannot use a node. ROCm counts only the nodes that it can open,
// so one that goes by its number needs all those before it too.
func (fs sysfs) whyClosed(n *node, goesByNumber bool) string {
	needed := []*node{n}
	if goesByNumber {
		all := fs.gpuNodes()
		needed = all[:slices.Index(all, n)+1]
	}
	paths := []string{ControlNode}
	for _, other := range needed {
		paths = append(paths, other.renderPath())
	}
	for _, path := range paths {
		if !fs.says(path, "open") {
			return "this login may not open " + path + "; have it added to that file's group, often render"
		}
	}
	return ""
}

// toolkitNames has its place both in ROCm's order and in that of the bus, since AMD's tools differ in that.
func toolkitNames(n *node, all []*node) []string {
	byBus := slices.SortedFunc(slices.Values(all), func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.domain, b.domain), cmp.Compare(a.location, b.location))
	})
	names := []string{strconv.Itoa(slices.Index(all, n)), strconv.Itoa(slices.Index(byBus, n)), n.bus()}
	if n.uniqueID != 0 {
		names = append(names, fmt.Sprintf("%x", n.uniqueID), fmt.Sprintf("%016x", n.uniqueID))
	}
	return names
}

// addLinks ranks the partitions of one GPU above a hive, which Infinity Fabric joins, and that above PCIe.
func addLinks(cards []*driver.Card, nodes []*node) {
	const hiveRank = 10
	for i, card := range cards {
		card.Links = map[string]driver.Link{}
		for j, other := range cards {
			switch {
			case i == j:
			case card.Bus == other.Bus:
				card.Links[other.UUID] = driver.Link{Name: "one GPU", Rank: hiveRank + 1, IsDirect: true}
			case nodes[i].hive != 0 && nodes[i].hive == nodes[j].hive:
				card.Links[other.UUID] = driver.Link{Name: "XGMI", Rank: hiveRank, IsDirect: true}
			default:
				card.Links[other.UUID] = driver.Link{Name: "PCIe", Rank: 1}
			}
		}
	}
}

// Holds reports whether a container was given the card. It is never unsure.
func Holds(grant container.Grant, card driver.Card) (isHeld, isUnsure bool) {
	isNamed := slices.ContainsFunc(grant.AMDIDs, func(id string) bool {
		id = cmp.Or(driver.BusAddress(id), strings.TrimPrefix(strings.ToLower(id), "0x"))
		return id == "all" || slices.Contains(card.Names, id)
	})
	return isNamed || slices.Contains(grant.Nodes, card.Node) || slices.Contains(grant.Nodes, container.AllRenderNodes), false
}

// Access returns how a job gets these cards, on a host that has some. Where it has no others,
// CUDA's variable numbers them too, since HIP reads it and many programs know no other.
func Access(cards []driver.Card, hasOtherVendor bool) job.Access {
	var (
		access           job.Access
		visible, numbers []string
	)
	for n, card := range cards {
		access.Devices = append(access.Devices, card.Node)
		access.Groups = append(access.Groups, card.Groups...)
		visible = append(visible, cmp.Or(card.VisibleAs, card.UUID))
		numbers = append(numbers, strconv.Itoa(n))
	}
	access.ProcessVariables = []string{"ROCR_VISIBLE_DEVICES=" + strings.Join(visible, ",")}
	if len(cards) > 0 {
		access.Devices = append(access.Devices, ControlNode)
		access.Groups = slices.Compact(slices.Sorted(slices.Values(access.Groups)))
		// HIP numbers what ROCR_VISIBLE_DEVICES has left.
		access.ProcessVariables = append(access.ProcessVariables, "HIP_VISIBLE_DEVICES="+strings.Join(numbers, ","))
	}
	if len(cards) > 0 && !hasOtherVendor {
		access.ProcessVariables = append(access.ProcessVariables, "CUDA_VISIBLE_DEVICES="+strings.Join(numbers, ","))
	}
	access.OpenVariables = access.ProcessVariables
	access.ContainerVariables = []string{"AMD_VISIBLE_DEVICES=void"} // or AMD's runtime would add what the image asks for
	return access
}
