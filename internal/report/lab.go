package report

import (
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

// A Glance is all that 'web' knows of a host.
type Glance struct {
	Snapshot gpuprobe.Snapshot
	Queue    []placement.Standing
	Jobs     []job.Job
	Warnings []string
	Seen     time.Time // zero if the host has never answered
	IsStale  bool
}

// glance has the fields of 'availability', 'queue' and 'ps'.
type glance struct {
	Availability
	Tickets
	Jobs
	Warnings []string `json:"warnings"`
	Seen     *string  `json:"seen"`
	Stale    bool     `json:"stale"`
}

// NewLab returns what the page of 'web' asks for: a line of 'top', with more for each host.
func NewLab(glances []hosts.Result[Glance], now time.Time) Top {
	return Top{Schema: Schema, Time: Timestamp(now), Hosts: Hosts(glances, func(g Glance) glance {
		return glance{
			NewAvailability(g.Snapshot), NewTickets(g.Queue), NewJobs(g.Jobs),
			orEmpty(g.Warnings), orNull(Timestamp(g.Seen)), g.IsStale,
		}
	})}
}

// Serving is the line that 'web' streams once it listens.
type Serving struct {
	Schema    int     `json:"schema"`
	URL       string  `json:"url"`
	TokenFile *string `json:"token_file"`
}

// NewServing returns the JSON form of its input.
func NewServing(url, tokenFile string) Serving { return Serving{Schema, url, orNull(tokenFile)} }
