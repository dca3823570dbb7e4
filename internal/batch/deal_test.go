package batch

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
	"github.com/fleet/fleet/internal/spool/client"
)

func TestHowTasksAreDealt(t *testing.T) {
	for name, c := range map[string]struct {
		hosts []standing
		tasks int
		want  string
	}{
		"by free cards":                  {[]standing{{width: 1}, {width: 3}}, 8, "[2 6]"},
		"none behind an outsider":        {[]standing{{slots: 8}, {width: 1}}, 8, "[0 8]"},
		"free cards first":               {[]standing{{turns: 4}, {width: 2}}, 2, "[0 2]"},
		"then a place in each queue":     {[]standing{{turns: 1}, {turns: 1}, {width: 8}}, 10, "[1 1 8]"},
		"and the rest by the fair share": {[]standing{{turns: 2}, {width: 4}}, 30, "[10 20]"},
	} {
		dealt := make([]int, len(c.hosts))
		for range c.tasks {
			next := slices.Index(c.hosts, slices.MinFunc(c.hosts, compareStandings))
			c.hosts[next].tasks++
			dealt[next]++
		}
		if got := fmt.Sprint(dealt); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestATaskThatAnotherClientHasJustDealtIsNotDealtAgain(t *testing.T) {
	b := &batch{config: new(config.Config), file: new(File), code: &code{codeID: "c0de"}}
	b.ledger = ledger{}
	b.batchHosts = []*batchHost{{
		batch: b, session: new(client.Session), spoolID: "a", codeIDs: map[string]bool{"c0de": true}, settings: spool.Settings{Slots: 1},
	}}
	b.tasks = []*task{{taskDef: &taskDef{}, id: "aa"}, {taskDef: &taskDef{}, id: "bb"}}
	b.ledger.note(spool.Transfer{Entry: spool.Entry{Task: "aa"}, To: spool.Location{Spool: "a"}})
	transfers, err := b.makeTransfers(b.tasks)
	if err != nil || len(transfers) != 1 || transfers[0].Entry.Task != "bb" {
		t.Errorf("got %+v and %v, want only the task bb", transfers, err)
	}
}

func TestWhatHostsThatHaveRunDryGet(t *testing.T) {
	for name, c := range map[string]struct {
		from    standing
		waiting int
		dry     []standing
		want    string
	}{
		"an idle one its part":             {standing{width: 2}, 12, []standing{{width: 4, tasks: 3}}, "[8]"},
		"a full one nothing":               {standing{width: 2}, 12, []standing{{width: 4, tasks: 4}, {}}, "[0 0]"},
		"all, if none can start here":      {standing{}, 5, []standing{{width: 1}}, "[5]"},
		"but for one that keeps the place": {standing{turns: 1}, 3, []standing{{width: 8, tasks: 7}}, "[2]"},
		"a place in a queue":               {standing{width: 8}, 2, []standing{{turns: 1}}, "[1]"},
		"but not for the last task":        {standing{width: 8}, 1, []standing{{turns: 1}}, "[0]"},
		"which goes to a free card":        {standing{turns: 1}, 1, []standing{{turns: 1}, {width: 1}}, "[0 1]"},
	} {
		if got := fmt.Sprint(dueFrom(c.from, c.waiting, c.dry)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWhichCardsAreOpenToABatch(t *testing.T) {
	now := time.Now()
	var host gpuprobe.Snapshot
	host.Queue.Now = now
	for i, claim := range []hostdir.Claim{
		{User: "alice", IsHold: true}, {User: "bob", IsHold: true}, {User: "bob", Priority: job.Low}, {User: "bob"}, {User: "alice", Batch: "own"},
	} {
		uuid := fmt.Sprint("card", i)
		claim.Job, claim.GPUUUIDs, claim.Since = fmt.Sprint("job", i), []string{uuid}, now
		host.Queue.Claims = append(host.Queue.Claims, claim)
		host.GPUs = append(host.GPUs, gpuprobe.GPU{Index: i, UUID: uuid, State: gpuprobe.Busy, Tenants: []string{claim.Job}})
	}
	spec := job.Spec{Person: job.NewPerson("alice", ""), Needs: job.Needs{GPUs: 1}}
	check := func(what, want string) {
		t.Helper()
		if got := fmt.Sprint(roomFor(host, spec, "own")); got != want {
			t.Errorf("%s: got %s, want %s", what, got, want)
		}
	}
	check("a normal batch", "{ map[card0:1 card2:1 card4:1] 3 0}")
	spec.Priority = job.Low
	check("a low one", "{ map[card0:1 card4:1] 2 0}")
	host.Queue.Tickets = []hostdir.Ticket{{ID: "other", User: "carol", Needs: spec.Needs, Count: 9, Since: now}}
	check("behind another", "{ map[card0:1] 2 1}")
	host.Queue.Rules.Drain = "repair"
	check("on a drained host", "{drained by /etc/fleet.toml: repair map[] 0 0}")
}

func TestATaskStaysWithItsCheckpoint(t *testing.T) {
	const running = "queued\nrunning 0123456789ab 5 - -\n"
	l, seq := ledger{}, 0
	for _, step := range []struct {
		spool, record string
		want          bool
	}{
		{"a", "queued\n", false},
		{"a", running + "stopped 0 9 yielded checkpoint\n", true},
		{"a", "queued\ncancelled\n", true},
		{"a", running + "failed 1 9\n", false},
		{"a", running + "failed 1 9 checkpoint\n", true},
		{"b", "queued\n", false},
	} {
		seq++
		record := spool.ParseRecord(spool.Entry{Task: "ab", Seq: seq}, step.record)
		l.absorb(spool.Location{Spool: step.spool}, spool.Report{Records: []*spool.Record{record}})
		if got := l.hasCheckpoint("ab"); got != step.want {
			t.Errorf("after %q on %s: got %v", step.record, step.spool, got)
		}
	}
}

func TestPeersKnowEachOtherAndAreFew(t *testing.T) {
	for size, want := range map[int]int{1: 0, 2: 1, 9: 8, 40: 8} {
		ring := make([]spool.Peer, size)
		for i := range ring {
			ring[i].Spool = fmt.Sprint(i)
		}
		near := neighbours(ring, 0)
		if len(near) != want {
			t.Errorf("of %d hosts it knows %d, want %d", size, len(near), want)
		}
		for _, other := range near {
			if neighbours(ring, job.Number(other.Spool))[0].Spool != "0" {
				t.Errorf("of %d hosts, %s does not know the first", size, other.Spool)
			}
		}
	}
}
