//go:build linux

package queue_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mesh/route"
	"github.com/fleet/fleet/internal/spool"
)

func (c *client) asPeer() spool.Peer {
	return spool.Peer{
		Location: spool.Location{Spool: c.about.ID, Host: "there"}, Inbox: route.NewPlace(spool.InboxDir(c.about.Dir, c.about.ID), "alice"),
	}
}

func moved(n int) spool.Entry {
	next := entry(n)
	next.Seq++
	return next
}

// leaveLetter writes as a peer would that hands these tasks over.
func (c *client) leaveLetter(name, facts string, tasks ...int) {
	var orders spool.Orders
	for _, n := range tasks {
		c.must(orders.Deliver(moved(n), taskSpec(n, "echo $N >>~/starts")))
	}
	deliveries, err := json.Marshal(orders.Deliveries)
	c.must(err)
	c.write(spoolDir+"inbox-"+c.about.ID+"/"+name, fmt.Sprintf(`{"version":1,"from":"far",%s"deliveries":%s}`, facts, deliveries))
}

func (h *host) awaitQuiet() {
	h.Helper()
	h.await("the letters are read and the worker ends", func() bool {
		return h.read(spoolDir+"inbox-*/*") == "" && len(h.processes("queue-")) == 0
	})
}

func TestAnIdleHostTakesAllWaitingTasksButOneWithACheckpoint(t *testing.T) {
	slow := newHost(t).connect()
	quick := anotherHost(t).connect()
	specs := []job.Spec{taskSpec(1, gated), taskSpec(2, gated), taskSpec(3, gated), taskSpec(4, gated)}
	slow.write(spool.CheckpointDir(resultsDir, specs[1].Task)+"/saved", "")
	quick.write("go", "")
	slow.submit(slow.freeze(), spool.Settings{Slots: 1, Peers: []spool.Peer{quick.asPeer()}}, specs...)
	quick.submit(quick.freeze(), spool.Settings{Slots: 1, Peers: []spool.Peer{slow.asPeer()}})
	slow.leave()
	quick.leave()
	quick.awaitStarts(2)
	slow.write("go", "")
	slow.awaitQuiet()
	quick.awaitQuiet()
	slow.equal("starts", slow.read("starts")+"and\n"+quick.read("starts"), "1\n2\nand\n3\n4\n")
	slow.equal("what is left", slow.read(spoolDir+"outbox/*")+slow.read(spoolDir+"queue/*"), "")
	sent := slow.connect().records[entry(3)].Sent
	slow.equal("what a client finds", fmt.Sprint(sent.To.Spool, " ", quick.connect().records[sent.Entry].State), quick.about.ID+" done")
}

func TestALetterRunsNoTaskTwiceAndUndoesNoCancelOrPause(t *testing.T) {
	h := newHost(t)
	settings := spool.Settings{Slots: 1, Peers: []spool.Peer{{Location: spool.Location{Spool: "far"}}}}
	c := h.connect()
	c.submit(h.freeze(), settings)
	c.leaveLetter("a", "", 1)
	c.leaveLetter("b", "", 1)
	c.leaveLetter("c", `"is_cancelled":true,`, 2)
	c.leaveLetter("d", `"round":7,`, 3)
	h.write(spoolDir+"inbox-"+c.about.ID+"/e", `{"version":1,"from":"far","offer":{}}`)
	c.leave()
	h.awaitQuiet()

	c = h.connect()
	h.write(spoolDir+"cancelled", "")
	c.leaveLetter("f", "", 4)
	c.leave()
	h.awaitQuiet()

	c = h.connect()
	c.ask(spool.Orders{Resume: true})
	h.write(spoolDir+"paused", "")
	c.leaveLetter("g", "", 5)
	c.leave()
	h.await("the worker has looked", func() bool { return h.read(spoolDir+"waiting") == "paused\n" })
	c = h.connect()
	var states []string
	for n := 1; n <= 5; n++ {
		states = append(states, string(c.records[moved(n)].State))
	}
	h.equal("states", strings.Join(states, " "), "done cancelled cancelled cancelled queued")
	h.equal("starts", h.read("starts"), "1\n")
	c.ask(spool.Orders{Resume: true})
	c.awaitEnd()
	h.equal("after a resume", h.read("starts"), "1\n5\n")
}
