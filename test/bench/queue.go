package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("queue", 62, measureQueue) }

const mixedCards = 8

var people = []string{"alice", "bob", "carol"}

// An arrival is a work, and when it is handed in.
type arrival struct {
	at time.Duration
	work
}

// mixedWorkload keeps 8 cards busy for three minutes. Its limits are whole minutes, since Slurm has no finer ones.
func mixedWorkload() []arrival {
	const s = time.Second
	once := func(length time.Duration) []time.Duration { return []time.Duration{length} }
	return []arrival{
		{0, work{"alice", "big-sweep", 1, about(6*s, 96), time.Minute}},
		{15 * s, work{"bob", "long-sweep", 1, about(8*s, 60), time.Minute}},
		{30 * s, work{"carol", "train-a", 4, once(25 * s), 2 * time.Minute}},
		{45 * s, work{"carol", "check-a", 1, once(5 * s), time.Minute}},
		{60 * s, work{"carol", "train-b", 2, once(20 * s), 2 * time.Minute}},
		{75 * s, work{"alice", "check-b", 1, once(5 * s), time.Minute}},
		{90 * s, work{"bob", "train-c", 2, once(20 * s), 2 * time.Minute}},
		{100 * s, work{"carol", "small-sweep", 1, about(4*s, 24), time.Minute}},
		{120 * s, work{"carol", "train-d", 4, once(15 * s), 2 * time.Minute}},
		{135 * s, work{"bob", "check-c", 1, once(5 * s), time.Minute}},
	}
}

// eagerSlurm has both schedulers look as often as Slurm allows.
const eagerSlurm = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1,bf_resolution=1,bf_continue"

// fairSlurm does the same for the fair share.
var fairSlurm = []string{
	"PriorityType=priority/multifactor", "PriorityWeightFairshare=100000", "PriorityWeightAge=1000", "PriorityMaxAge=1:00:00",
	"PriorityCalcPeriod=1", "PriorityDecayHalfLife=7-0", "SchedulerType=sched/backfill", eagerSlurm,
}

func measureQueue(b *bench) {
	fmt.Fprintln(os.Stderr, "a mixed workload on fleet ...")
	host := b.boot(1, lab.HostSpec{GPUs: mixedCards}, 0)[0]
	b.warmUp(host, people...)
	ours := b.play(host, func(w work) *exec.Cmd { return w.viaFleet(b, host) })

	fmt.Fprintln(os.Stderr, "the same on Slurm ...")
	spec := lab.ClusterSpec{Nodes: 1, GPUs: mixedCards, Accounting: true, Config: fairSlurm}
	cluster := lab.NewCluster(b, spec, b.bootEach(spec.Hosts()))
	theirs := b.play(cluster.Nodes[0], func(w work) *exec.Cmd { return w.viaSbatch(cluster.Login) })
	b.checkFairShareSaw(cluster, theirs)

	b.compareSchedules(ours, theirs)
}

// warmUp has fleet bring its helper for these logins, which it does once in a host's life.
func (b *bench) warmUp(host *lab.Host, logins ...string) {
	for _, person := range logins {
		b.succeed(b.projectOf(person, "warm-up").fleet([]*lab.Host{host}, "run", "--no-gpu", "--", "true"))
	}
}

// play hands in each work at its time, and returns what became of it on node.
func (b *bench) play(node *lab.Host, submit func(work) *exec.Cmd) schedule {
	b.recordTurns(node)
	var (
		arrivals = mixedWorkload()
		works    []work
		commands []*exec.Cmd
		group    errgroup.Group
	)
	for _, a := range arrivals {
		works = append(works, a.work)
		commands = append(commands, submit(a.work))
	}
	began := time.Now()
	for i, a := range arrivals {
		group.Go(func() error {
			time.Sleep(time.Until(began.Add(a.at)))
			if output, err := commands[i].CombinedOutput(); err != nil {
				return fmt.Errorf("%s was not taken: %w\n%.2000s", a.name, err, output)
			}
			return nil
		})
	}
	b.must(group.Wait())
	return newSchedule(began, arrivals, b.awaitTurns(node, works...))
}

// checkFairShareSaw fails unless Slurm's fair share has counted each person's card time.
func (b *bench) checkFairShareSaw(cluster *lab.Cluster, played schedule) {
	for person, used := range played.cardSeconds() {
		text := cluster.Login.Run(b, "root", "sshare --noheader --Users --format=RawUsage --users="+person)
		counted, err := strconv.ParseFloat(text, 64)
		b.must(err)
		fmt.Fprintf(os.Stderr, "Slurm has counted %.0f card-seconds for %s, whose jobs recorded %.0f\n", counted, person, used)
		if counted < 0.8*used { // it counts in whole seconds, and may not have heard of the last jobs' end
			b.Fatalf("Slurm's fair share has missed much of %s's use", person)
		}
	}
}

func (b *bench) compareSchedules(ours, theirs schedule) {
	both := func(format string, a, b any) string { return fmt.Sprintf(format+"; Slurm "+format, a, b) }
	b.target("three people's mixed work on 8 cards: cards in use", both("%.1f %%", 100*ours.cardUse(), 100*theirs.cardUse()),
		"at least Slurm's", ours.cardUse() >= theirs.cardUse())

	compareWaits := func(of string, ours, theirs timing) {
		b.target("the same: median wait "+of, both("%s", brief(ours.median()), brief(theirs.median())),
			"at most Slurm's", ours.median() <= theirs.median())
		b.target("the same: worst wait "+of, both("%s", brief(ours.worst()), brief(theirs.worst())),
			"at most Slurm's", ours.worst() <= theirs.worst())
	}
	compareWaits("of all jobs and tasks", ours.waits(), theirs.waits())
	compareWaits("until a job or a sweep first starts", ours.firstWaits(), theirs.firstWaits())

	describe := func(s schedule) string {
		var shares []string
		for _, share := range s.shares() {
			shares = append(shares, fmt.Sprintf("%.0f", 100*share))
		}
		return fmt.Sprintf("%s %%, Jain's index %.3f", strings.Join(shares, ", "), jainIndex(s.shares()))
	}
	b.target("the same: what alice, bob and carol got of their due", both("%s", describe(ours), describe(theirs)),
		"an index of at least Slurm's", jainIndex(ours.shares()) >= jainIndex(theirs.shares()))

	for i, w := range ours.works {
		fmt.Fprintf(os.Stderr, "%s's %s waited %s\n", w.person, w.name, both("%s", w.describeWaits(), theirs.works[i].describeWaits()))
	}
}
