package gpuprobe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/job"
)

// parseQueue reads the lines "ticket TOUCHED JSON" and "use JSON". One that makes no sense is passed over.
func parseQueue(s section, now time.Time) (tickets []hostdir.Ticket, use []hostdir.Use) {
	for _, line := range s.lines {
		kind, rest, _ := strings.Cut(line, " ")
		switch kind {
		case "ticket":
			touched, text, _ := strings.Cut(rest, " ")
			if ticket, ok := hostdir.ParseTicket([]byte(text), now.Sub(job.UnixTime(touched))); ok {
				tickets = append(tickets, ticket)
			}
		case "use":
			if sum, ok := hostdir.ParseUse([]byte(rest)); ok {
				use = append(use, sum)
			}
		}
	}
	return hostdir.OnePerID(tickets), use
}

func parseRules(s section) hostrules.Rules {
	if slices.Contains(s.lines, "closed") {
		return hostrules.Unreadable
	}
	var lines []string
	for _, line := range s.lines {
		lines = append(lines, strings.TrimPrefix(line, " "))
	}
	return hostrules.Parse(strings.Join(lines, "\n"))
}

// WithQueue returns what a probe would most likely see now, if nothing but the queue has changed since s.
// It costs no call of the driver, and is good only for telling whether a new probe is worth its price.
func (s Snapshot) WithQueue(queue hostdir.Queue) Snapshot {
	s.GPUs = slices.Clone(s.GPUs)
	for i := range s.GPUs {
		gpu := &s.GPUs[i]
		before, now := claimedJobs(s.Queue.Claims, gpu.UUID), claimedJobs(queue.Claims, gpu.UUID)
		if slices.Equal(before, now) || gpu.SharedState() != Free && gpu.SharedState() != Busy {
			continue
		}
		gpu.Tenants = now
		switch {
		case gpu.HasOutsider:
			gpu.Tenants = append(gpu.Tenants, "")
		case len(now) > 0:
			gpu.setState(Busy)
		default:
			gpu.setState(Free)
		}
	}
	s.Queue = queue
	return s
}

// WithKeepers returns the host with a Reason on each free card that a waiting job has collected.
func (s Snapshot) WithKeepers() Snapshot {
	s.GPUs = slices.Clone(s.GPUs)
	for i, gpu := range s.GPUs {
		for _, ticket := range s.Queue.Tickets {
			if gpu.State == Free && slices.Contains(ticket.Collected, gpu.UUID) {
				s.GPUs[i].Reason = fmt.Sprintf("kept for %s of %s", ticket.Name, ticket.User)
			}
		}
	}
	return s
}

// WithoutOutsiders returns the host as it would be if all were readable, and nothing but claims held its cards.
func (s Snapshot) WithoutOutsiders() Snapshot {
	s.GPUs = slices.Clone(s.GPUs)
	for i := range s.GPUs {
		gpu := &s.GPUs[i]
		gpu.Tenants, gpu.HasOutsider, gpu.MemoryByJob = claimedJobs(s.Queue.Claims, gpu.UUID), false, nil
		if len(gpu.Tenants) > 0 {
			gpu.setState(Busy)
		} else {
			gpu.setState(Free)
		}
	}
	return s
}

func claimedJobs(claims []hostdir.Claim, uuid string) (ids []string) {
	for _, claim := range claims {
		if slices.Contains(claim.GPUUUIDs, uuid) {
			ids = append(ids, claim.Job)
		}
	}
	return ids
}

func (gpu *GPU) setState(state State) {
	if gpu.ForOthers != "" {
		gpu.ForOthers = state
	} else {
		gpu.State = state
	}
}
