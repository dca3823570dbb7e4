//go:build linux

package backends_test

import (
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestASlurmJobThatIsKilledForMemorySaysSo(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 1, Config: []string{"MinJobAge=2"}})
	c.LimitMemory(t, c.Nodes[0], 100<<20)
	u := backend{host: c.Login, scheduler: "slurm"}.newProject(t, "memory")
	u.Fleet("run", "--", "head -c 1000000000 /dev/zero | tail").Exits(137).Says("out of memory")
	u.Fleet("run", "--", "kill -s KILL $$").Exits(137).Omits("memory")

	u.Fleet("attach", "run").Exits(137)
	u.Fleet("shell", "run").Exits(2).Says("srun --jobid")
	u.Fleet("shell", "--detach").Exits(2).Says("srun --gpus 1 --pty bash")
	u.Fleet("hold", "--for", "1h").Exits(2).Says("hold cannot keep cards on a Slurm cluster", "salloc")
	u.Fleet("run", "--priority", "high", "--", "true").Exits(2).Says("--priority high cannot be had")
	u.Fleet("run", "--priority", "low", "--grace", "5s", "--", "true").Exits(2).Says("--grace has no equal")
	u.Fleet("run", "--share", "6G", "--", "true").Exits(2).Says("--share has no equal")
}

// Such a cluster shows the job as cancelled, and soon forgets it.
func TestSoDoesOneOnAClusterThatPollsForMemory(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 1, Config: []string{
		"SelectTypeParameters=CR_CPU_Memory", "MinJobAge=2",
		"JobAcctGatherType=jobacct_gather/linux", "JobAcctGatherFrequency=1", "JobAcctGatherParams=OverMemoryKill",
	}})
	u := backend{host: c.Login, scheduler: "slurm"}.newProject(t, "memory")
	u.OK("run", "--name", "first", "--", "true")
	// It is held, or its end could come while run still watches for one that dies at once.
	const grow = `big=$(head -c 30000000 /dev/zero | tr '\0' x); sleep 600; :`
	u.OK("run", "-d", "--name", "greedy", "--sbatch=--mem=1M", "--sbatch=--hold", "--", grow)
	c.Login.Run(t, "root", "scontrol release $(squeue -h -t pending -o %i)")
	user.Eventually(t, "Slurm has forgotten the job", func() bool { return c.Login.Run(t, "root", "squeue -h -t all") == "" })
	greedy := find(u, "greedy")
	equal(t, "its end", greedy.State+": "+greedy.Note, "failed: ended by Slurm: out of memory")

	u.Fleet("run", "--after", "greedy", "--", "true").Exits(1).Says("greedy has not succeeded")
	u.Fleet("run", "--after", "first", "--sbatch=--dependency=singleton", "--", "true").Exits(2).Says("both say what the job waits for")
	u.OK("run", "--after", "first", "--name", "second", "--", `ls "$FLEET_AFTER"`)
	equal(t, "a job after one that Slurm has forgotten", awaitEnd(t, u, "second").ending(), "done 0")
}

func TestACardOfWhichSlurmHasGivenOutAShardIsTaken(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 3, Shards: 8})
	for _, gres := range []string{"shard:2", "shard:2", "gpu:1"} {
		c.Login.Run(t, "bob", "sbatch --gres="+gres+" --wrap 'sleep 600'")
	}
	user.Eventually(t, "bob's jobs run", func() bool { return c.Login.Run(t, "bob", "squeue -h -t running | wc -l") == "3" })
	type partition struct {
		Free int `json:"gpus_free"`
	}
	u := backend{host: c.Login, scheduler: "slurm"}.newProject(t, "shards")
	seen := user.Decode[struct {
		Hosts []struct{ Partitions []partition }
	}](u.OK("availability", "--json"))
	equal(t, "the free cards of both partitions", seen.Hosts[0].Partitions, "[{1} {1}]")
}
