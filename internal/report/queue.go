package report

import (
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

// Tickets is the queue of a host, first in line first.
type Tickets struct {
	List []Ticket `json:"tickets"`
}

// Ticket is one piece of waiting work.
type Ticket struct {
	ID       string       `json:"id"`
	Name     string       `json:"name"`
	User     string       `json:"user"`
	Priority job.Priority `json:"priority"`
	GPUs     int          `json:"gpus"`
	Count    int          `json:"count"`
	Since    string       `json:"since"`
	Reason   string       `json:"reason"`
	ShareMiB *int         `json:"share_mib"`
}

// NewTickets returns the JSON form of its input.
func NewTickets(queue []placement.Standing) Tickets {
	out := Tickets{List: []Ticket{}}
	for _, s := range queue {
		out.List = append(out.List, Ticket{
			s.ID, s.Name, s.User, s.Priority, s.Needs.GPUs, s.Count, Timestamp(s.Since), s.Reason, orNull(s.Needs.ShareMiB),
		})
	}
	return out
}
