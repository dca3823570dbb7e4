// Package driver has what every vendor's package tells the classifier.
package driver

import (
	"fmt"
	"strconv"
	"strings"
)

// A Section is what one function of the probe printed.
type Section struct {
	Lines []string
	// IsWhole is false if the function had not ended in time.
	IsWhole bool
}

// A Reading is what one vendor's driver tells of a host.
type Reading struct {
	Cards     []*Card // by Index
	Processes []Process
	Warnings  []string
	// AreProcessesUnseen says that the cards may be used though nothing lists their processes.
	AreProcessesUnseen bool
}

// A Card is what can be given to a job: a whole GPU, or a part of one. A figure that is not known is nil.
type Card struct {
	Index int
	UUID  string
	// Parent is the UUID of the GPU that it is a part of, or "".
	Parent string
	// Slice is the driver's own name for a part that a job can only have alone, such as "0:2", or "".
	Slice string
	// SliceNode admits a process to that slice, and OtherSliceNodes to the rest of its GPU. Those not known are left out.
	SliceNode       string
	OtherSliceNodes []string
	// ServedBy is the card that is given out in its place, since they have one memory, or nil.
	ServedBy *Card

	Model, Driver string
	Node          string // in /dev; "" if it is not known
	Bus           string // as BusAddress spells it
	Links         map[string]Link

	MemoryTotalMiB, MemoryUsedMiB, Utilization *int
	IsExclusive                                bool

	// Unusable says why nobody can use it, Closed why this login cannot, and Unread why it cannot be seen to be idle.
	Unusable, Closed, Unread string

	// Names are what the vendor's container toolkit takes for it, in lower case.
	Names []string
	// VisibleAs is what the vendor's variable calls it in a process of the host; "" for its UUID.
	VisibleAs string
	// Groups may open its nodes.
	Groups []int
	// IsOpen says that a container that has it has all of the host's cards.
	IsOpen bool
}

// A Link is how well two cards of a host are connected.
type Link struct {
	// Name is the driver's word for it, such as "NV12", "PIX" or "XGMI"; "" if it is not known.
	Name string
	// Rank is greater for a faster link, and 0 for one that is not known.
	Rank int
	// IsDirect says that it is the cards' own, as NVLink is, and no path over PCIe.
	IsDirect bool
}

// A Process is one that has a card open. It is listed once for each card.
type Process struct {
	Card      *Card
	PID       string
	Name      string // "" if the driver does not tell it
	MemoryMiB *int
	// OnlyDraws says that it has a graphics context, and none to compute in.
	OnlyDraws bool
	// IsIdleServer says that it only waits for clients, which would be listed by themselves.
	IsIdleServer bool
}

// BusAddress joins 0000:3b:00.0 of the kernel with 00000000:3B:00.0 of nvidia-smi. It returns "" for any other text.
func BusAddress(text string) string {
	var domain, bus, device, function int
	if _, err := fmt.Sscanf(text, "%x:%x:%x.%x", &domain, &bus, &device, &function); err != nil {
		return ""
	}
	return fmt.Sprintf("%08x:%02x:%02x.%x", domain, bus, device, function)
}

// Number returns nil for [N/A] and its many relatives, never 0.
func Number(text string) *int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 {
		return nil
	}
	return &n
}
