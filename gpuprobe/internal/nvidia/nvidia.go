// Package nvidia reads NVIDIA's cards from nvidia-smi and the kernel, and says how a job is given them.
package nvidia

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/job"
)

// Script defines the functions that print an Output.
//
//go:embed probe.sh
var Script string

// An Output is what they printed.
type Output struct{ Driver, Cards, Processes, Links driver.Section }

// Read returns the host's GPUs, and after them their MIG slices.
func Read(output Output) driver.Reading {
	kernel, smi := parseKernel(output.Driver.Lines), parseCards(output.Cards)
	gpus := listCards(kernel, smi)
	var reading driver.Reading
	switch {
	case len(gpus) == 0 && !smi.absent && !smi.all:
		reading.Warnings = []string{smi.trouble}
	case len(gpus) > 0 && smi.absent:
		reading.Warnings = []string{"no nvidia-smi: device nodes and containers decide, and other processes are not seen"}
		reading.AreProcessesUnseen = true
	}
	addSlices(gpus, smi.list, smi.report)
	addSliceNodes(gpus, smi.access)
	addLinks(gpus, output.Links.Lines)
	for _, gpu := range gpus {
		gpu.Names = []string{strconv.Itoa(gpu.Index), strings.ToLower(gpu.UUID), gpu.Bus}
		gpu.IsOpen = kernel.isWSL
		reading.Cards = append(reading.Cards, &gpu.Card)
	}
	for _, gpu := range gpus {
		reading.Cards = appendSlices(reading.Cards, gpu)
	}
	if !smi.absent {
		reading.Processes = readProcesses(output.Processes, gpus)
	}
	if smi.all && areIndexesCUDAs(gpus, kernel, reading.Processes) {
		for _, gpu := range gpus {
			gpu.VisibleAs = strconv.Itoa(gpu.Index)
		}
	}
	return reading
}

// A gpu is a whole one.
type gpu struct {
	driver.Card
	isSplit bool // by MIG
	slices  []*slice
}

func (g *gpu) markUnread(why string) {
	g.Unread = cmp.Or(g.Unread, why)
	for _, s := range g.slices {
		s.Unread = cmp.Or(s.Unread, why)
	}
}

// listCards joins what the kernel and nvidia-smi say.
func listCards(kernel kernelCards, smi cardsAnswer) []*gpu {
	if smi.absent {
		return slices.DeleteFunc(slices.Clone(kernel.gpus), func(g *gpu) bool { return !slices.Contains(kernel.nodes, g.Node) })
	}
	gpus := smi.gpus
	for _, known := range kernel.gpus {
		same := slices.IndexFunc(gpus, func(g *gpu) bool { return known.Bus != "" && g.Bus == known.Bus })
		switch {
		case same >= 0:
			gpus[same].Node = known.Node
		case !smi.all && (known.Bus != "" || len(smi.gpus) == 0):
			// A card that a working nvidia-smi leaves out is hidden from this login.
			for slices.ContainsFunc(gpus, func(g *gpu) bool { return g.Index == known.Index }) {
				known.Index++
			}
			known.Unread = smi.trouble
			gpus = append(gpus, known)
		}
	}
	slices.SortFunc(gpus, func(a, b *gpu) int { return a.Index - b.Index })
	return gpus
}

// areIndexesCUDAs reports whether CUDA, in the order of the PCI bus, numbers the cards as nvidia-smi does.
// It leaves out a GPU that is split or broken, and MPS numbers them anew.
func areIndexesCUDAs(gpus []*gpu, kernel kernelCards, processes []driver.Process) bool {
	if len(kernel.gpus) > len(gpus) || slices.ContainsFunc(processes, isMPSServer) {
		return false
	}
	for place, g := range gpus {
		isInOrder := g.Index == place && g.Bus != "" && (place == 0 || gpus[place-1].Bus < g.Bus)
		if !isInOrder || g.Unusable != "" || g.Unread != "" {
			return false
		}
	}
	return true
}

// Holds reports whether a container was given the card. It is unsure if the card's node is not known.
func Holds(grant container.Grant, card driver.Card) (isHeld, isUnsure bool) {
	if slices.ContainsFunc(grant.IDs, func(id string) bool { return answersTo(card, id) }) {
		return true, false
	}
	// A container that was given a slice has the node of its whole GPU.
	if card.Slice != "" && slices.ContainsFunc(grant.IDs, namesSlice) || admitsOnlyToOthers(grant.SliceNodes, card) {
		return false, false
	}
	return slices.Contains(grant.Nodes, card.Node), card.Node == "" && grant.HasNVIDIANode() && len(grant.IDs) == 0
}

func namesSlice(id string) bool {
	return strings.HasPrefix(strings.ToUpper(id), "MIG-") || strings.Count(id, ":") == 1
}

// answersTo reports whether the container toolkit would take id for this card.
func answersTo(card driver.Card, id string) bool {
	id = cmp.Or(driver.BusAddress(id), strings.ToLower(id))
	if card.Slice == "" && strings.Count(id, ":") == 1 {
		id, _, _ = strings.Cut(id, ":") // one of its slices, whether or not it still has that
	}
	isStartOfUUID := func(name string) bool { return strings.HasPrefix(id, "gpu-") && strings.HasPrefix(name, id) }
	return id == "all" || id != "" && slices.Contains(card.Names, id) || slices.ContainsFunc(card.Names, isStartOfUUID)
}

// Access returns how a job gets these cards.
func Access(cards []driver.Card) job.Access {
	var (
		access  job.Access
		visible []string
	)
	for _, card := range cards {
		access.ToolkitIDs = append(access.ToolkitIDs, card.UUID)
		access.IsOpen = access.IsOpen || card.IsOpen
		visible = append(visible, cmp.Or(card.VisibleAs, card.UUID))
	}
	if len(cards) == 0 {
		return access
	}
	uuids := strings.Join(access.ToolkitIDs, ",")
	// DeepSpeed and many versions of vLLM take the variable for a list of numbers.
	access.ProcessVariables = []string{"CUDA_DEVICE_ORDER=PCI_BUS_ID", "CUDA_VISIBLE_DEVICES=" + strings.Join(visible, ",")}
	access.ContainerVariables = []string{"NVIDIA_VISIBLE_DEVICES=" + uuids}
	// A container numbers the cards that it may open, which need not be all that it sees.
	access.OpenVariables = []string{"CUDA_VISIBLE_DEVICES=" + uuids}
	if access.IsOpen {
		access.OpenVariables = access.ProcessVariables
	}
	return access
}
