package gpuprobe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hostdir"
)

const noMinor = -1

// A card is a GPU and what is needed to classify it.
type card struct {
	GPU
	bus      string // in one spelling, whoever told it
	minor    int    // the N of /dev/nvidiaN
	unusable string
	unread   string // why it cannot be seen to be idle
	desktop  int    // MiB that a desktop's processes use

	claims           []hostdir.Claim
	containerJobs    []string // the ids of the jobs whose containers were given it
	hasUnseenProcess bool
}

// normalBus joins 0000:3b:00.0 of /proc with 00000000:3B:00.0 of nvidia-smi.
func normalBus(text string) string {
	var domain, bus, device, function int
	if _, err := fmt.Sscanf(text, "%x:%x:%x.%x", &domain, &bus, &device, &function); err != nil {
		return ""
	}
	return fmt.Sprintf("%08x:%02x:%02x.%x", domain, bus, device, function)
}

// parseDriver reads /proc/driver/nvidia and the device nodes. The cards come in
// PCI order, which is that of nvidia-smi's indexes.
func parseDriver(lines []string) (cards []*card, nodes []int) {
	current := new(card)
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch key {
		case "node":
			if minor, isCard := container.NodeMinor(value); isCard {
				nodes = append(nodes, minor)
			}
		case "card":
			current = &card{bus: normalBus(value), minor: noMinor}
			cards = append(cards, current)
		case "Model":
			current.Model = value
		case "GPU UUID":
			if !strings.Contains(value, "?") {
				current.UUID = value
			}
		case "Device Minor":
			if minor := number(value); minor != nil {
				current.minor = *minor
			}
		case "GPU Excluded", "Blacklisted":
			if value == "Yes" {
				cards = slices.DeleteFunc(cards, func(c *card) bool { return c == current })
			}
		}
	}
	slices.SortFunc(cards, func(a, b *card) int { return cmp.Compare(a.bus, b.bus) })
	slices.Sort(nodes)
	if len(cards) == 0 {
		for _, minor := range nodes {
			cards = append(cards, &card{minor: minor})
		}
	}
	for index, c := range cards {
		c.Index = index
	}
	return cards, nodes
}

// number returns nil for [N/A] and its many relatives, never 0.
func number(cell string) *int {
	n, err := strconv.Atoi(strings.TrimSpace(cell))
	if err != nil || n < 0 {
		return nil
	}
	return &n
}

// listCards joins what the driver's files and nvidia-smi say.
func listCards(driver section, smi cardsAnswer) []*card {
	known, nodes := parseDriver(driver.lines)
	if smi.absent {
		return slices.DeleteFunc(known, func(c *card) bool { return !slices.Contains(nodes, c.minor) })
	}
	cards := smi.cards
	for _, k := range known {
		same := slices.IndexFunc(cards, func(c *card) bool { return k.bus != "" && c.bus == k.bus })
		switch {
		case same >= 0:
			cards[same].minor = k.minor
		case !smi.all && (k.bus != "" || len(smi.cards) == 0):
			// A card that a working nvidia-smi leaves out is hidden from this login.
			for slices.ContainsFunc(cards, func(c *card) bool { return c.Index == k.Index }) {
				k.Index++
			}
			k.unread = smi.trouble
			cards = append(cards, k)
		}
	}
	slices.SortFunc(cards, func(a, b *card) int { return a.Index - b.Index })
	return cards
}
