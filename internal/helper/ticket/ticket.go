//go:build linux

// Package ticket keeps a place in a host's queue, by a locked file that every login can read. docs/protocol.md has the rules.
package ticket

import (
	"encoding/json"
	"os"
	"path"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/sharedfile"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

const touchInterval = 5 * time.Second

// A Holder has at most one ticket, which goes when its process does.
type Holder struct {
	dirs hostdir.Dirs
	name string
	text string
	// former stays locked a while, for a reader that has opened it just before it was replaced.
	file, former *os.File
	touched      time.Time
}

// NewHolder returns one that has no ticket yet.
func NewHolder(dirs hostdir.Dirs) *Holder {
	return &Holder{dirs: dirs, name: path.Join(dirs.Tickets(), job.NewID())}
}

// Show publishes t, unless it is there already. A ticket stops counting when that is not repeated for hostdir.TicketSilence.
func (h *Holder) Show(t hostdir.Ticket) error {
	text, err := json.Marshal(t)
	if err != nil {
		return err
	}
	now := time.Now()
	if h.text == string(text) && flock.IsAt(h.file, h.name) {
		if now.Sub(h.touched) < touchInterval {
			return nil
		}
		h.touched = now
		return os.Chtimes(h.name, now, now)
	}
	if err := claim.MakeSharedDirs(h.dirs, h.dirs.Tickets()); err != nil {
		return err
	}
	file, err := sharedfile.Publish(h.name, string(text)+"\n")
	if err != nil {
		return err
	}
	h.former.Close()
	h.former, h.file = h.file, file
	h.text, h.touched = string(text), now
	return nil
}

// Withdraw leaves the queue, until the next Show.
func (h *Holder) Withdraw() {
	if h.file == nil {
		return
	}
	os.Remove(h.name)
	h.file.Close()
	h.former.Close()
	h.file, h.former, h.text = nil, nil, ""
}

// ReadAll returns everybody's tickets, and removes those whose holder has gone.
func ReadAll(dirs hostdir.Dirs) (tickets []hostdir.Ticket) {
	for _, name := range sharedfile.List(dirs.Tickets(), 5*hostdir.MaxTickets) {
		if !job.IsGeneratedID(path.Base(name)) {
			continue // nothing else is removed, wherever the folder may have come to lead
		}
		file, err := sharedfile.Read(name, hostdir.MaxTicketSize+1)
		if err != nil || !file.IsLocked {
			os.Remove(name)
			continue
		}
		if t, ok := hostdir.ParseTicket(file.Text, time.Since(file.Touched)); ok && len(tickets) < hostdir.MaxTickets {
			tickets = append(tickets, t)
		}
	}
	return hostdir.OnePerID(tickets)
}
