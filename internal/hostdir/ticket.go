package hostdir

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/hostrules"
	"github.com/fleet/fleet/internal/job"
)

// TicketVersion is the version of the tickets that this fleet writes and reads.
const TicketVersion = 1

// Other logins write tickets and ledgers, so readers bound what they take. gpuprobe's holders.sh has the same figures.
const (
	MaxTicketSize = 32 << 10
	MaxTickets    = 1000
	MaxLedgers    = 1000
	MaxUseSize    = 16 << 10
	// TicketSilence is how long a ticket counts after its holder last touched it.
	TicketSilence = 30 * time.Second

	mostCards = 256
)

// A Ticket says that somebody waits for a host's cards. It is a locked file, which every login can read.
type Ticket struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Name    string `json:"name"`
	User    string `json:"user"`

	Priority job.Priority  `json:"priority"`
	Needs    job.Needs     `json:"needs"` // of each job
	Timeout  time.Duration `json:"timeout,omitempty"`
	IsHold   bool          `json:"is_hold,omitempty"`

	// Count is how many jobs wait. With Together, they start all at once or not at all.
	Count    int  `json:"count"`
	Together bool `json:"together,omitempty"`
	// Slots is the most tasks of a batch that may run here at a time; 0 for any number.
	Slots int `json:"slots,omitempty"`

	// Since is when it began to wait, by the host's clock. A batch's restarts whenever one of its tasks does.
	Since time.Time `json:"since"`
	// Submitted is set if the work needs several hosts at once. It is by the client's clock, and the same on all.
	Submitted time.Time `json:"submitted,omitzero"`
	// CollectsElsewhere says that other hosts keep cards for it, so that this one need not.
	CollectsElsewhere bool `json:"collects_elsewhere,omitempty"`

	// Blocked is what it waits for other than cards. Such a ticket is only shown.
	Blocked string `json:"blocked,omitempty"`
	// Collected has the UUIDs of the cards that it keeps, and Yield the ids of the low jobs that it asks to make room.
	Collected []string `json:"collected,omitempty"`
	Yield     []string `json:"yield,omitempty"`
}

// SpansHosts reports whether the work needs several hosts at once.
func (t Ticket) SpansHosts() bool { return !t.Submitted.IsZero() }

// ParseTicket reads a ticket's file, which was last touched so long ago. It reports false for one that is to be passed over.
func ParseTicket(text []byte, silence time.Duration) (Ticket, bool) {
	var t Ticket
	if len(text) > MaxTicketSize || json.Unmarshal(text, &t) != nil || !t.isSound() {
		return Ticket{}, false
	}
	if silence.Abs() > TicketSilence {
		t.Blocked = "its holder has fallen silent"
	}
	return t, true
}

func (t Ticket) isSound() bool {
	const longestText = 500
	upTo := func(n, most int) bool { return n >= 0 && n <= most }
	return t.Version == TicketVersion && job.IsID(t.ID) && t.User != "" && !t.Since.IsZero() &&
		max(len(t.Name), len(t.User), len(t.Blocked), len(t.Needs.Model)) <= longestText &&
		t.Count >= 1 && t.Slots >= 0 && t.Timeout >= 0 &&
		upTo(t.Needs.GPUs, mostCards) && upTo(t.Needs.PerGPU, job.MostPerGPU) && len(t.Needs.Indexes) <= mostCards+1 &&
		upTo(t.Needs.ShareMiB, job.MostShareMiB) && upTo(t.Needs.MemoryMiB, job.MostShareMiB)
}

// A Queue is what decides, besides the cards themselves, who is next on a host.
type Queue struct {
	Now     time.Time // by the host's clock
	Claims  []Claim
	Tickets []Ticket
	Use     []Use // of each login
	Rules   hostrules.Rules
}

// OnePerID leaves one ticket of each id. A client's launch that has low jobs yield shows a second one, which counts.
func OnePerID(tickets []Ticket) []Ticket {
	slices.SortStableFunc(tickets, func(a, b Ticket) int { return cmp.Or(cmp.Compare(a.ID, b.ID), len(b.Yield)-len(a.Yield)) })
	return slices.CompactFunc(tickets, func(a, b Ticket) bool { return a.ID == b.ID })
}
