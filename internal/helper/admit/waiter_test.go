//go:build linux

package admit

import (
	"testing"
	"time"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/ticket"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/placement"
)

func requestOf(user string, gpus int, priority job.Priority) Request {
	spec := job.Spec{ID: job.NewID(), Name: user, Person: job.NewPerson(user, ""), Needs: job.Needs{GPUs: gpus}, Priority: priority}
	return Request{
		Spec: spec, Count: 1, IsNamed: true, Ticket: placement.TicketOf(spec.ID, spec, 1),
		Next: func(job.Assignment) (job.Spec, bool) { return spec, true },
	}
}

func TestAWaiterKeepsItsTurnAndProbesOnlyWhenThatHasCome(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	first, _ := host.admit(t, requestOf("ann", 1, job.Normal))
	second, _ := host.admit(t, requestOf("ann", 1, job.Normal))

	probes := 0
	counted := host
	counted.during = func() { probes++ }
	waiter, pair := NewWaiter(host.dirs, counted, time.Now()), requestOf("bob", 2, job.Normal)
	defer waiter.Leave()
	for range 20 {
		if _, err := waiter.Admit(t.Context(), pair); protocol.KindOf(err) != protocol.NoRoom {
			t.Fatalf("with both cards busy: %v", err)
		}
	}
	if probes != 1 {
		t.Errorf("it has probed %d times while nothing changed", probes)
	}

	first.Release()
	if _, kind := host.admit(t, requestOf("cy", 1, job.Normal)); kind != protocol.NoRoom {
		t.Errorf("a later job has taken the card that the pair collects: %q", kind)
	}
	second.Release()
	admission, err := waiter.Admit(t.Context(), pair)
	defer admission.Release()
	if err != nil || len(ticket.ReadAll(host.dirs)) > 0 {
		t.Errorf("with both cards free: %v, and the tickets %+v", err, ticket.ReadAll(host.dirs))
	}
}

func TestNoCardIsKeptForAWaiterThatMayNotUseIt(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	host.admit(t, requestOf("ann", 1, job.Normal))
	waiter, request := NewWaiter(host.dirs, host, time.Now()), requestOf("bob", 1, job.High)
	defer waiter.Leave()
	request.Probe.AllowGPUs = []int{0}
	if _, err := waiter.Admit(t.Context(), request); protocol.KindOf(err) != protocol.NoRoom {
		t.Fatalf("with its only card busy: %v", err)
	}
	if _, kind := host.admit(t, requestOf("cy", 1, job.Normal)); kind != "" {
		t.Errorf("a later job does not get the other card: %q", kind)
	}
}

func TestAWaiterAsksOneLowJobToYield(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	host.admit(t, requestOf("ann", 1, job.Normal))
	low, _ := host.admit(t, requestOf("ann", 1, job.Low))
	waiter, request := NewWaiter(host.dirs, host, time.Now()), requestOf("bob", 1, job.Normal)
	defer waiter.Leave()
	if _, err := waiter.Admit(t.Context(), request); protocol.KindOf(err) != protocol.NoRoom {
		t.Fatalf("before the low job has gone: %v", err)
	}
	if asked := ticket.ReadAll(host.dirs)[0].Yield; len(asked) != 1 || asked[0] != low.Jobs[0].Spec.ID {
		t.Errorf("it asks %q to yield", asked)
	}
	waiter.Block(request, "paused")
	if shown := ticket.ReadAll(host.dirs)[0]; shown.Blocked != "paused" || len(shown.Yield)+len(shown.Collected) > 0 {
		t.Errorf("once it is blocked: %+v", shown)
	}
}
