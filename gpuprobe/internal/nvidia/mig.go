package nvidia

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/internal/container"
)

const splitByMIG = "split by MIG"

type slice struct {
	driver.Card
	number     string // among those of its GPU
	instance   instance
	processors int
}

var (
	listedGPU   = regexp.MustCompile(`^GPU \d+: .*\(UUID: (\S+)\)$`)
	listedSlice = regexp.MustCompile(`^\s+MIG (\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)$`)
	accessLine  = regexp.MustCompile(`/gpu(\d+)/mig/gi(\d+)/ci(\d+)/access:DeviceFileMinor:\s*(\d+)$`)
)

// addSlices reads their names from nvidia-smi -L, and their instances and memory from nvidia-smi -q.
func addSlices(gpus []*gpu, list, report []string) {
	var current *gpu
	for _, line := range list {
		if match := listedGPU.FindStringSubmatch(line); match != nil {
			current = find(gpus, func(g *gpu) bool { return g.isSplit && g.UUID == match[1] })
		}
		if match := listedSlice.FindStringSubmatch(line); match != nil && current != nil {
			current.slices = append(current.slices, newSlice(current, match[1], match[2], match[3]))
		}
	}
	describeSlices(gpus, report)
	for _, g := range gpus {
		for _, s := range g.slices {
			if s.instance.gpu == "" || s.MemoryUsedMiB == nil {
				s.Unread = "nvidia-smi does not tell the memory of this slice"
			}
		}
	}
}

// addSliceNodes reads the driver's access files, which name a GPU by its minor and a slice by its instances.
func addSliceNodes(gpus []*gpu, lines []string) {
	for _, line := range lines {
		match := accessLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		g := find(gpus, func(g *gpu) bool { return g.Node == nodePrefix+match[1] })
		if g == nil {
			continue
		}
		node := container.SliceNodesDir + "/nvidia-cap" + match[4]
		for _, s := range g.slices {
			if s.instance == (instance{gpu: match[2], compute: match[3]}) {
				s.SliceNode = node
			} else {
				s.OtherSliceNodes = append(s.OtherSliceNodes, node)
			}
		}
	}
}

// admitsOnlyToOthers reports whether nodes are known to admit to other slices of the card's GPU, and not to the card.
func admitsOnlyToOthers(nodes []string, card driver.Card) bool {
	isGiven := func(node string) bool { return slices.Contains(nodes, node) }
	return card.SliceNode != "" && !isGiven(card.SliceNode) && slices.ContainsFunc(card.OtherSliceNodes, isGiven)
}

func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

func newSlice(g *gpu, profile, number, uuid string) *slice {
	name := strconv.Itoa(g.Index) + ":" + number
	return &slice{number: number, Card: driver.Card{
		UUID: uuid, Parent: g.UUID, Slice: name, Model: g.Model + " MIG " + profile, Driver: g.Driver, Node: g.Node,
		IsExclusive: g.IsExclusive,
		Names:       []string{strings.ToLower(uuid), name, strings.ToLower(g.UUID) + ":" + number},
	}}
}

func describeSlices(gpus []*gpu, report []string) {
	var (
		whole   *gpu
		current *slice
		heading string
	)
	for _, line := range report {
		key, value := reportField(line)
		bus := reportHeading(line)
		switch {
		case bus != "":
			whole, current = find(gpus, func(g *gpu) bool { return g.Bus == bus }), nil
		case key == "index" && whole != nil:
			current = find(whole.slices, func(s *slice) bool { return s.number == value })
		case value == "":
			heading = key
		case current != nil:
			current.read(heading, key, value)
		}
	}
}

func (s *slice) read(heading, key, value string) {
	s.instance.read(key, value)
	isMemory := strings.HasSuffix(heading, "fb memory usage")
	switch {
	case key == "multiprocessor count":
		s.processors, _ = strconv.Atoi(value) // only their order depends on it
	case isMemory && key == "total":
		s.MemoryTotalMiB = mebibytes(value)
	case isMemory && key == "used":
		s.MemoryUsedMiB = mebibytes(value)
	}
}

// appendSlices numbers a GPU's slices on from the last of cards.
func appendSlices(cards []*driver.Card, g *gpu) []*driver.Card {
	for _, s := range g.slices {
		s.Index = cards[len(cards)-1].Index + 1
		s.Names = append(s.Names, g.Names...) // whoever has the whole GPU has this too
		cards = append(cards, &s.Card)
	}
	// The compute instances of one GPU instance have one memory, in which two jobs would starve each other.
	for _, s := range g.slices {
		largest := s
		for _, other := range g.slices {
			isLarger := cmp.Or(other.processors-largest.processors, largest.Index-other.Index) > 0
			if other.instance.gpu == s.instance.gpu && s.instance.gpu != "" && isLarger {
				largest = other
			}
		}
		if largest != s {
			s.ServedBy = &largest.Card
			s.Unusable = fmt.Sprintf("shares its memory with GPU %d", largest.Index)
		}
	}
	return cards
}
