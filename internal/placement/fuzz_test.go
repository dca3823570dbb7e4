package placement

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
)

// Any login can write a ticket. None may make a colleague's launch crash, hang or take a busy card.
func FuzzTickets(f *testing.F) {
	now := time.Unix(2_000_000_000, 0)
	var seed bytes.Buffer
	for i, needs := range []job.Needs{{GPUs: 2}, {GPUs: 1, ShareMiB: 4000}, {GPUs: 1, PerGPU: 2, Indexes: []int{1}}} {
		_ = json.NewEncoder(&seed).Encode(hostdir.Ticket{
			Version: hostdir.TicketVersion, ID: fmt.Sprint("0123456789a", i), User: "bob", Needs: needs, Count: 3, Slots: i,
			Since: now.Add(-time.Hour), Timeout: time.Minute, Collected: []string{"GPU-1"}, Yield: []string{"0123456789ab"},
		})
		f.Add(bytes.Clone(seed.Bytes()))
	}
	f.Fuzz(func(t *testing.T, files []byte) {
		snapshot := gpuprobe.Snapshot{Login: "alice", Queue: hostdir.Queue{Now: now}}
		for i, state := range []gpuprobe.State{gpuprobe.Busy, gpuprobe.Free, gpuprobe.Free, gpuprobe.Unknown} {
			snapshot.GPUs = append(snapshot.GPUs, gpuprobe.GPU{Index: i, UUID: fmt.Sprint("GPU-", i), State: state, MemoryTotalMiB: new(80000)})
		}
		for text := range bytes.Lines(files) {
			if ticket, isSound := hostdir.ParseTicket(text, 0); isSound {
				snapshot.Queue.Tickets = hostdir.OnePerID(append(snapshot.Queue.Tickets, ticket))
			}
		}
		Queue(snapshot)
		given := map[int]bool{0: true, 3: true}
		for _, assignment := range Place([]Host{{Snapshot: snapshot}}, job.Spec{Needs: job.Needs{GPUs: 1}}, Policy{PerHost: 4})[0].Assignments {
			if given[assignment.GPUs[0]] {
				t.Errorf("card %d is given out, and is not free", assignment.GPUs[0])
			}
			given[assignment.GPUs[0]] = true
		}
	})
}
