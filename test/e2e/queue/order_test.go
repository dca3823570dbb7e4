//go:build linux

package queue_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestTicketsGoByPriorityThenCardsHeldThenUse(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	alice, bob, carol := newUser(t, "alice", host), newUser(t, "bob", host), newUser(t, "carol", host)
	start(alice, "a1").Exits(0).Says("started a1")
	start(carol, "c1").Exits(0)
	start(alice, "a2").Exits(0).Says("queued a2", "no free GPU")
	start(carol, "c2").Exits(0)
	start(carol, "c2").Exits(1).Says("a job called c2 is running or waiting")
	waiting := bob.Start("run", "--wait", "--name", "b1", "--", gated("b1")).Await("in the queue")
	start(alice, "urgent", "--priority", "high").Exits(0)

	first := awaitQueue(t, bob, "urgent b1 c2 a2")[0]
	equal(t, "the first ticket", []string{first.User, first.Priority, first.Reason}, "[alice high no free GPU (2 busy)]")
	equal(t, "a job that waits", awaitState(t, alice, "a2", "pending").Note, "no free GPU (2 busy)")
	for _, step := range [][2]string{{"c1", "urgent"}, {"urgent", "urgent b1"}, {"b1", "urgent b1 c2"}, {"c2", "urgent b1 c2 a2"}} {
		letGo(t, host, step[0])
		awaitStarts(t, host, "a1 c1 "+step[1])
	}
	waiting.Wait().Exits(0)
	letGo(t, host, "a1", "a2")
	awaitQuiet(t, host)
	equal(t, "lines in alice's published ledger", host.Run(t, "bob", "cat /var/tmp/fleet/ledgers/alice.* | wc -l"), "4")

	// Alice has used far more than Bob, and her next start puts that back after a wipe.
	host.Run(t, "root", "rm -r /var/tmp/fleet/ledgers/alice.*")
	start(carol, "all", "--gpus", "2").Exits(0)
	start(alice, "a3").Exits(0)
	start(bob, "b2").Exits(0)
	awaitQueue(t, bob, "b2 a3")
	alice.OK("stop", "a3")
	equal(t, "a stopped job", jobs(alice, "a3")[0].State, "stopped")
	awaitQueue(t, bob, "b2")
}

const sweep = "command = 'echo >/tmp/start-$(date +%s%N)-$USER; sleep 0.3'\n" +
	"[matrix]\na = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\nb = [1, 2, 3, 4, 5, 6]\n"

func TestSweepsTakeTurnsAndALargerJobGetsThrough(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	alice, bob, carol := newUser(t, "alice", host), newUser(t, "bob", host), newUser(t, "carol", host)
	carol.OK("hold", "--gpus", "2", "--for", "1h")
	for _, u := range []*user.User{alice, bob} {
		u.Write("sweep.toml", sweep)
		u.OK("batch", "sweep.toml", "--detach")
	}
	user.Eventually(t, "both sweeps wait whole", func() bool {
		all := tickets(carol)
		return len(all) == 2 && all[0].Count == 60 && all[1].Count == 60
	})
	carol.OK("stop", "hold")
	user.Eventually(t, "20 tasks have started", func() bool { return len(starts(t, host)) >= 20 })
	if hers := strings.Count(strings.Join(starts(t, host)[:20], " "), "alice"); hers < 8 || hers > 12 {
		t.Errorf("alice has %d of the first 20 starts", hers)
	}

	// Carol's hold has given her more use than the others, so she is first only while she holds fewer cards.
	bob.OK("batch", "sweep.toml", "--cancel")
	start(carol, "pair", "--gpus", "2").Exits(0)
	before := len(starts(t, host))
	user.Eventually(t, "the pair starts", func() bool { return strings.Contains(strings.Join(starts(t, host), " "), "pair") })
	if passed := len(starts(t, host)) - before - 1; passed > 2 {
		t.Errorf("%d tasks have passed the job of two cards", passed)
	}
}

func TestAJobCollectsCardsAndShortOnesFillTheGap(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	alice, bob, carol := newUser(t, "alice", host), newUser(t, "bob", host), newUser(t, "carol", host)
	start(alice, "long", "--timeout", "1h").Exits(0)
	start(bob, "pair", "--gpus", "2").Exits(0)
	user.Eventually(t, "the pair has collected", func() bool { return tickets(carol)[0].Reason == "has collected 1 of its 2 GPUs" })

	carol.Fleet("run", "--", "true").Exits(4).Says("kept for pair of bob")
	carol.OK("availability").Says("kept for pair of bob")
	carol.Fleet("run", "--timeout", "2h", "--", "true").Exits(4)
	carol.OK("run", "--timeout", "10m", "--", "true")
	start(carol, "filler", "--priority", "low", "--grace", "1").Exits(0).Says("started")
	letGo(t, host, "long")
	awaitStarts(t, host, "long filler pair")
	carol.OK("stop", "filler")

	// Nobody collects behind an outsider, and the card that it leaves is noticed.
	letGo(t, host, "pair")
	awaitState(t, bob, "pair", "done")
	leave := host.StartProcess(t, "carol", 0, "python", 3000)
	start(bob, "later", "--gpus", "2").Exits(0)
	alice.OK("run", "--", "true")
	leave()
	awaitStarts(t, host, "long filler pair later")
}

func TestRanksCollectOnAsManyHostsAsTheyNeed(t *testing.T) {
	t.Parallel()
	spec := lab.HostSpec{GPUs: 1}
	hosts := lab.Start(t, spec, spec)
	alice, bob := newUser(t, "alice", hosts...), newUser(t, "bob", hosts...)
	start(alice, "blocker").Exits(0)
	ranks := bob.Start("run", "--wait", "--nodes", "2", "--name", "ranks", "--", "echo rank $NODE_RANK")
	awaitQueue(t, alice, "ranks ranks")
	alice.Fleet("run", "--", "true").Exits(4).Says("kept for ranks of bob")
	alice.OK("stop", "blocker")
	ranks.Wait().Exits(0).Says("rank 0", "rank 1")
	awaitQuiet(t, hosts[0])
}

func TestWaitingWorksWithTwoSessions(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, SSHD: []string{"MaxSessions 2"}})[0]
	alice := newUser(t, "alice", host)
	start(alice, "first").Exits(0)
	second := alice.Start("run", "--wait", "--name", "second", "--", "echo ran")
	awaitQueue(t, alice, "second")
	letGo(t, host, "first")
	second.Wait().Exits(0).Says("ran")
}

func TestNoBrokenTicketOrLedgerStopsAHost(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newUser(t, "alice", host)
	host.Run(t, "bob", `umask 0; cd /var/tmp; mkdir -p fleet/tickets fleet/ledgers; cd fleet
		ticket() { echo '{"version":'$1',"id":"'$2'","name":"'$2'","user":"bob","priority":"high","needs":{"gpus":1},"count":1,"since":"2020-01-01T00:00:00Z"}'; }
		keep() { (exec 3<"$1" && flock 3 && { setsid sleep 600 >/dev/null 2>&1 & }); }
		at=tickets/00000000000
		ticket 1 dead >${at}0
		ticket 1 silent >${at}1 && touch -d '-2 minutes' ${at}1
		ticket 1 future >${at}2 && touch -d tomorrow ${at}2
		ticket 2 later >${at}3
		echo '{"version":1,' >${at}4
		for odd in $at ledgers/; do
			truncate -s 20G ${odd}5; mkfifo ${odd}6; ln -s /dev/zero ${odd}7; mkdir ${odd}8; echo '[[[' >${odd}9
		done
		for n in 1 2 3 4 5; do keep $at$n; done`)
	for _, ticket := range awaitQueue(t, alice, "future silent") {
		equal(t, "why "+ticket.Name+" does not count", ticket.Reason, "its holder has fallen silent")
	}
	start(alice, "first").Exits(0).Says("started")
	start(alice, "second").Exits(0).Says("queued")
	letGo(t, host, "first")
	awaitStarts(t, host, "first second")
}
