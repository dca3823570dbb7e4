package gpuprobe

import (
	"slices"
	"strings"

	"github.com/fleet/fleet/gpuprobe/internal/amd"
	"github.com/fleet/fleet/gpuprobe/internal/driver"
	"github.com/fleet/fleet/gpuprobe/internal/nvidia"
	"github.com/fleet/fleet/internal/container"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
)

const idleMemoryMiB = 1024

// A card is a GPU and what is needed to classify it.
type card struct {
	GPU
	// parts are the driver's cards that have its memory: itself, and those that it is given out in place of.
	parts  []*driver.Card
	unread string // why it cannot be seen to be idle

	background   int // MiB that a desktop or an idle server uses
	desktopUsers []string

	claims           []hostdir.Claim
	containerJobs    []string // the ids of the jobs whose containers were given it
	hasUnseenProcess bool
}

func newCards(vendor Vendor, read []*driver.Card) (cards []*card) {
	for _, r := range read {
		c := &card{unread: r.Unread, GPU: GPU{
			Index: r.Index, UUID: r.UUID, Vendor: vendor, Model: r.Model, Driver: r.Driver, Node: r.Node, Links: r.Links,
			Parent: r.Parent, Slice: r.Slice, IsExclusive: r.IsExclusive,
			MemoryTotalMiB: r.MemoryTotalMiB, MemoryUsedMiB: r.MemoryUsedMiB, Utilization: r.Utilization, asRead: r,
		}}
		for _, other := range read {
			if other == r || other.ServedBy == r {
				c.parts = append(c.parts, other)
			}
			if other.Slice != "" && other.Parent == r.UUID {
				c.Slices = append(c.Slices, other.Index)
			}
		}
		cards = append(cards, c)
	}
	return cards
}

var holds = map[Vendor]func(container.Grant, driver.Card) (isHeld, isUnsure bool){NVIDIA: nvidia.Holds, AMD: amd.Holds}

func (c *card) isGranted(grant container.Grant) bool {
	// Of a GPU that is split, its slices are held.
	return len(c.Slices) == 0 && slices.ContainsFunc(c.parts, func(part *driver.Card) bool {
		isHeld, _ := holds[c.Vendor](grant, *part)
		return isHeld
	})
}

func (c *card) mayBeGranted(grant container.Grant) bool {
	_, isUnsure := holds[c.Vendor](grant, *c.asRead)
	return grant.Unclear || isUnsure
}

// isUnder reports whether a claim holds the card. An admin may split a GPU, or split it anew, under a job
// that has yet to compute: so a claim on a whole GPU holds all its parts, and one on a part that has gone all of that GPU.
func (c *card) isUnder(claim hostdir.Claim, hasLostPart bool) bool {
	isAmong := func(uuids []string, uuid string) bool {
		return uuid != "" && slices.ContainsFunc(uuids, func(other string) bool { return strings.EqualFold(other, uuid) })
	}
	isNamed := slices.ContainsFunc(c.parts, func(part *driver.Card) bool { return isAmong(claim.GPUUUIDs, part.UUID) })
	return isNamed || isAmong(claim.GPUUUIDs, c.Parent) || hasLostPart && (isAmong(claim.Parents, c.UUID) || isAmong(claim.Parents, c.Parent))
}

func (c *card) isClaimedBy(jobID string) bool {
	return slices.ContainsFunc(c.claims, func(claim hostdir.Claim) bool { return claim.Job == jobID })
}

// hasOutsider gives a process that cannot be seen in /proc the benefit of the doubt, until every claim has been
// seen with one of its own: it may just have ended, or the driver may name it by its id outside a container.
func (c *card) hasOutsider() bool {
	isUnclaimed := func(jobID string) bool { return !c.isClaimedBy(jobID) }
	jobs := slices.DeleteFunc(slices.Clone(c.claims), func(claim hostdir.Claim) bool { return claim.IsHold })
	switch {
	case c.HasOutsider, slices.ContainsFunc(c.containerJobs, isUnclaimed):
		return true
	case len(jobs) == 0 && c.hasMemoryInUse():
		return true
	}
	return c.hasUnseenProcess && len(c.MemoryByJob) >= len(jobs)
}

func (c *card) hasMemoryInUse() bool {
	return c.MemoryUsedMiB != nil && *c.MemoryUsedMiB-c.background > idleMemoryMiB
}

func (c *card) addTenant(jobID string) {
	if !slices.Contains(c.Tenants, jobID) {
		c.Tenants = append(c.Tenants, jobID)
	}
}

func (c *card) hold(holder Holder) {
	same := slices.IndexFunc(c.Holders, func(h Holder) bool { return h.Kind == holder.Kind && h.Name == holder.Name })
	if same < 0 {
		c.Holders = append(c.Holders, holder)
	} else if c.Holders[same].User == "" {
		c.Holders[same].User = holder.User
	}
}

func (c *card) stateUnder(rules hostrules.Rules) GPU {
	gpu := c.GPU
	switch {
	case c.asRead.Unusable != "":
		gpu.State, gpu.Reason = Unusable, c.asRead.Unusable
	case rules.Closed() != "":
		gpu.State, gpu.Reason = Unusable, rules.Closed()
	case !gpu.IsAmong(rules.AllowGPUs):
		gpu.State, gpu.Reason = Unusable, "not in allow_gpus of "+hostrules.Path
	case len(c.Holders) > 0:
		gpu.State, gpu.Reason = Busy, "held by a "+string(c.Holders[0].Kind)
	case c.unread != "":
		gpu.State, gpu.Reason = Unknown, c.unread
	case c.hasMemoryInUse():
		gpu.State, gpu.Reason = Busy, "memory is in use with no process to be seen"
	case c.UUID == "":
		gpu.State, gpu.Reason = Unknown, "the driver tells no UUID"
	default:
		gpu.State = Free
	}
	return gpu
}
