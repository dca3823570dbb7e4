//go:build linux

package admit

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/fleet/fleet/internal/helper/claim"
	"github.com/fleet/fleet/internal/helper/ledger"
	"github.com/fleet/fleet/internal/helper/ticket"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/hostrules"
)

// readQueue starts no process, so that waiting costs next to nothing.
func readQueue(dirs hostdir.Dirs) hostdir.Queue {
	// Tickets first: a job gets its claim before it gives up its ticket.
	queue := withTickets(dirs, hostdir.Queue{Rules: readRules()})
	queue.Claims = claim.ReadAll(dirs)
	return queue
}

func withTickets(dirs hostdir.Dirs, queue hostdir.Queue) hostdir.Queue {
	queue.Tickets = ticket.ReadAll(dirs)
	if len(queue.Tickets) > 0 {
		queue.Use = ledger.ReadAll(dirs)
	}
	queue.Now = time.Now()
	return queue
}

func readRules() hostrules.Rules {
	file, err := os.Open(hostrules.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return hostrules.Rules{}
	}
	if err != nil {
		return hostrules.Unreadable
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, hostrules.MaxSize+1))
	if err != nil {
		return hostrules.Unreadable
	}
	return hostrules.Parse(string(text))
}
