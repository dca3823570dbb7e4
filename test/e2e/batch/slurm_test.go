//go:build linux

package batch_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// startCluster has real modules, in the shared home: tool/1 sets TOOL.
func startCluster(t *testing.T, spec lab.ClusterSpec) *lab.Cluster {
	t.Helper()
	t.Parallel() // these tests mostly wait
	c := lab.StartCluster(t, spec)
	for _, host := range append([]*lab.Host{c.Login}, c.Nodes...) {
		addModule(t, host)
	}
	return c
}

func addModule(t *testing.T, host *lab.Host) {
	t.Helper()
	host.Run(t, "root", `cd /usr/share/modules/modulefiles && mkdir -m 755 tool && printf '#%%Module\nsetenv TOOL one\n' >tool/1 && chmod 644 tool/1`)
}

func onCluster(t *testing.T, c *lab.Cluster, batch string) *user.User {
	t.Helper()
	u := newProject(t, "alice", batch, c.Login)
	configure(u, "[hosts."+c.Login.Name+"]\nscheduler = \"slurm\"\n", c.Login)
	return u
}

// A task with this command notes its start in the shared home, and lasts until it is let go.
const gatedOnCluster = `command = 'echo {n} >>~/starts; echo up {n}; echo early >$FLEET_OUT/early; until [ -e ~/go ] || [ -e ~/go{n} ]; do sleep 0.2; done'` + "\n"

func clusterStarts(t *testing.T, c *lab.Cluster) string {
	t.Helper()
	return c.Login.Run(t, "alice", "sort -n starts 2>/dev/null | xargs")
}

func awaitClusterStarts(t *testing.T, c *lab.Cluster, want string) {
	t.Helper()
	user.Eventually(t, "the tasks "+want+" have started", func() bool { return clusterStarts(t, c) == want })
}

// sbatchCalls is the controller's own count.
func sbatchCalls(t *testing.T, c *lab.Cluster) string {
	t.Helper()
	return c.Login.Run(t, "root", "grep -c '_slurm_rpc_submit_batch_job: JobId' /var/log/slurmctld.log || :")
}

func awaitEmptyQueue(t *testing.T, c *lab.Cluster, states string) {
	t.Helper()
	user.Eventually(t, "the queue is empty", func() bool { return c.Login.Run(t, "root", "squeue -h -t "+states) == "" })
}

func TestABatchOnSlurmEndsWithTheRightStateAndFilesForEach(t *testing.T) {
	c := startCluster(t, lab.ClusterSpec{Nodes: 2, GPUs: 2, Config: []string{"MaxArraySize=3", "MinJobAge=2"}})
	alice := onCluster(t, c, `command = '''
echo {n} >>~/starts; echo "$TOOL $WORD $TOKEN $CUDA_VISIBLE_DEVICES $(cat code)" >out.txt; echo up {n}
[ {n} != 2 ] || [ -e ~/go ] || exit 7
[ {n} != 5 ] || until [ -e ~/go ]; do sleep 0.2; done'''
outputs = ["out.txt"]
modules = ["tool/1"]
env = {WORD = "it's $TOOL", TOKEN = "s3cret"}
gpu_model = "A100"
[slurm]
partition = "gpu"
time = "90m"
flags = ["--comment=mine"]`+numbers(7))
	alice.Write("code", "old")
	alice.OK("batch", "b.toml", "--dry-run").Says("#SBATCH --array=0-2", "#SBATCH --array=0-0", "--gres=gpu:a100:1", "--time=1:30:00", "module load 'tool/1'").Omits("s3cret")
	equal(t, "calls of sbatch after a dry run", sbatchCalls(t, c), "0")

	batch(alice, 0, "--detach")
	awaitClusterStarts(t, c, "1 2 3 4 5 6 7")
	equal(t, "calls of sbatch", sbatchCalls(t, c), "3")
	fifth := status(alice).Tasks[4].Slurm.ID
	equal(t, "what Slurm was asked for", c.Login.Run(t, "alice", "squeue -h -o '%P %l %k' -j "+fifth), "gpu 1:30:00 mine")
	equal(t, "the controller's files with the secret", c.Login.Run(t, "root", "grep -rl s3cret /run/slurm || :"), "")
	alice.OK("ps").Says("alice_b_n5", fifth+" on host")
	alice.AwaitLog(fifth, "up 5")
	c.Login.Run(t, "alice", "scancel "+fifth)
	awaitEmptyQueue(t, c, "all") // Slurm has forgotten them all

	ended := batch(alice, 1)
	equal(t, "states", ended.states(), "d1 f1 d1 d1 s1 d1 d1")
	equal(t, "the failed task's code, and the cancelled one's note", []any{*ended.Tasks[1].ExitCode, ended.Tasks[4].Note}, "[7 cancelled in Slurm]")
	for i, task := range ended.Tasks {
		equal(t, task.Name, strings.TrimSpace(alice.Read("results/b/"+task.Name+"/out.txt")), fmt.Sprintf("one it's one s3cret %d old", task.GPUs[0]))
		equal(t, "its log's first line", strings.Split(alice.Read("results/b/"+task.Name+"/fleet.log"), "\n")[0], fmt.Sprint("up ", i+1))
	}

	alice.OK("clean").Says("7 ended jobs")
	alice.OK("ps").Says("no jobs")
	equal(t, "states on a resume after clean", batch(alice, 1).states(), "d1 f1 d1 d1 s1 d1 d1")
	c.Login.Run(t, "alice", "touch go")
	alice.Write("code", "new")
	equal(t, "states after a retry", batch(alice, 0, "--retry-failed").states(), "d1 d2 d1 d1 d2 d1 d1")
	equal(t, "starts", clusterStarts(t, c), "1 2 2 3 4 5 5 6 7")
	equal(t, "the retried task has today's code", strings.HasSuffix(alice.Read("results/b/n=2/out.txt"), "new\n"), "true")
}

type ticket struct {
	Name, User, Priority string
	GPUs, Count          int
}

func TestWhatSlurmEndsIsReportedAsThat(t *testing.T) {
	c := startCluster(t, lab.ClusterSpec{Nodes: 2, GPUs: 1})
	alice := onCluster(t, c, "priority = 'low'\n"+gatedOnCluster+numbers(4))
	batch(alice, 0, "--detach")
	awaitClusterStarts(t, c, "1 2")
	tasks := status(alice).Tasks
	equal(t, "the note of one that waits", strings.HasPrefix(tasks[3].Note, "waiting: ") || tasks[3].Note == "", "true")
	waiting := user.Decode[struct{ Hosts []struct{ Tickets []ticket } }](alice.OK("queue", "--json")).Hosts[0].Tickets
	equal(t, "the queue", waiting, "[{alice_b alice low 1 2}]")
	alice.OK("availability").Says("PARTITION", "0 of 2 GPUs free in partition gpu")
	c.Login.Run(t, "alice", "scancel "+tasks[2].Slurm.ID)
	alice.OK("stop", "alice_b_n4").Says("stopped 1 job")

	c.StopController(t)
	alice.Fleet("batch", "b.toml", "--retry-failed").Exits(1).Says("controller does not answer")
	alice.Fleet("doctor").Exits(1).Says("slurm: the Slurm controller does not answer")
	c.StartController(t)

	for _, node := range c.Nodes {
		if node.Name == tasks[0].Slurm.Nodes {
			c.CrashNode(t, node)
		}
	}
	c.Login.Run(t, "root", "scontrol update TimeLimit=0:0:0 EndTime=now JobId="+tasks[1].Slurm.ID+" || :")
	user.Eventually(t, "both have ended", func() bool { return status(alice).states() == "f1 f1 s0 s0" })
	tasks = user.Decode[document](alice.Fleet("batch", "b.toml", "--status", "--json")).Tasks
	equal(t, "notes", []string{tasks[0].Note, tasks[1].Note, tasks[2].Note}, "[its node went down ended by Slurm at its time limit cancelled before it started]")
	equal(t, "the code at a time limit", *tasks[1].ExitCode, "124")

	c.Login.Run(t, "alice", "touch go")
	equal(t, "a resume runs only those that never started", batch(alice, 1).states(), "f1 f1 d1 d1")
	equal(t, "starts", clusterStarts(t, c), "1 2 3 4")
	equal(t, "what the ended tasks had written", alice.Read("results/b/n=1/early")+alice.Read("results/b/n=2/early"), "early\nearly\n")
	equal(t, "partitions", user.Decode[document](alice.OK("availability", "--json")).Hosts[0].Partitions[0].Total > 0, "true")
}

// wrapSbatch puts script in front of the real sbatch, which it calls as $real.
func wrapSbatch(t *testing.T, c *lab.Cluster, script string) {
	t.Helper()
	if err := os.WriteFile(c.Login.Path("/usr/local/bin/sbatch"), []byte("#!/bin/sh\nreal=/usr/bin/sbatch\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestNothingIsSubmittedTwice(t *testing.T) {
	c := startCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 2})
	alice := onCluster(t, c, gatedOnCluster+numbers(2))
	c.Login.Run(t, "alice", "touch go")

	// The connection ends while sbatch is at work, and a second client comes before it is done.
	wrapSbatch(t, c, `touch ~/entered; until [ -e ~/proceed ]; do sleep 0.1; done; exec $real "$@"`)
	client := alice.Start("batch", "b.toml")
	user.Eventually(t, "sbatch runs", func() bool { return c.Login.Run(t, "alice", "ls entered 2>/dev/null || :") != "" })
	c.Login.Run(t, "root", `ps -o pid= -o comm= -U alice | awk '$2 == "sshd" { print $1 }' | xargs kill -KILL`)
	client.Wait().Exits(3).Says("submits nothing twice")
	equal(t, "the note meanwhile", batch(alice, 0, "--detach").Tasks[0].Note, "being submitted")
	c.Login.Run(t, "alice", "touch proceed")
	equal(t, "states", batch(alice, 0).states(), "d1 d1")
	equal(t, "calls of sbatch", sbatchCalls(t, c), "1")

	// The controller takes the job, and its answer is lost.
	alice.Write("b.toml", gatedOnCluster+numbers(3))
	wrapSbatch(t, c, `$real "$@" >/dev/null; echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1`)
	alice.Fleet("batch", "b.toml").Exits(1).Says("no clear answer")
	equal(t, "states", batch(alice, 0).states(), "d1 d1 d1")
	equal(t, "calls of sbatch", sbatchCalls(t, c), "2")

	// The call never arrives: the task is submitted once that is sure.
	alice.Write("b.toml", gatedOnCluster+numbers(4))
	wrapSbatch(t, c, `exit 124`)
	alice.Fleet("batch", "b.toml").Exits(1)
	c.Login.Run(t, "alice", `echo 0 >"$(echo .fleet/*/v1/projects/*/*/slurm/batch-b/3)/begun"`)
	wrapSbatch(t, c, `exec $real "$@"`)
	racers := []*user.Process{alice.Start("batch", "b.toml"), alice.Start("batch", "b.toml"), alice.Start("batch", "b.toml")}
	for _, racer := range racers {
		racer.Wait().Exits(0)
	}
	equal(t, "calls of sbatch", sbatchCalls(t, c), "3")
	equal(t, "starts", clusterStarts(t, c), "1 2 3 4")

	// Nor by the resume of a paused batch.
	c.Login.Run(t, "alice", "rm go")
	alice.Write("b.toml", gatedOnCluster+numbers(8))
	follower := alice.Start("batch", "b.toml")
	awaitClusterStarts(t, c, "1 2 3 4 5 6")
	alice.OK("batch", "b.toml", "--pause").Says("the batch is paused")
	c.Login.Run(t, "alice", "touch go")
	follower.Wait().Exits(1).Says("the batch is paused, with 2 tasks left")
	equal(t, "starts in the pause", clusterStarts(t, c), "1 2 3 4 5 6")
	equal(t, "states after it", batch(alice, 0).states(), "d1 d1 d1 d1 d1 d1 d1 d1")
	equal(t, "calls of sbatch", sbatchCalls(t, c), "4")
}

func TestRefusalsLimitsAndRetriesOnSlurm(t *testing.T) {
	c := startCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 2})
	const flaky = "retries = 1\ncommand = 'echo {n} >>~/starts; [ ! -e left ] || exit 9; touch left; " +
		"[ -e $FLEET_CHECKPOINT/tried ] || { touch $FLEET_CHECKPOINT/tried; exit 1; }'\n"
	alice := onCluster(t, c, flaky+"[slurm]\npartition = 'none'"+numbers(3))
	alice.Fleet("batch", "b.toml").Exits(1).Says("sbatch refuses", "invalid partition")
	alice.Fleet("on", c.Login.Name+","+c.Nodes[0].Name, "batch", "b.toml").Exits(2).Says("name it alone")
	alice.Fleet("on", c.Nodes[0].Name, "batch", "b.toml").Exits(2).Says("is on " + c.Login.Name)
	alice.Fleet("run", "--gpu-model", "h100", "--", "true").Exits(2).Says("it has a100")

	for _, key := range []string{`priority = "high"`, "grace = 5\npriority = 'low'", "share = '6G'"} {
		alice.Write("refused.toml", key+"\ncommand = 'true'")
		alice.Fleet("batch", "refused.toml").Exits(2).Says(strings.Fields(key)[0]+" ", "a Slurm cluster", "take it out")
	}

	alice.Fleet("rollout", "app", "--image", "lab/base").Exits(1).Says("it is a Slurm login node")
	alice.OK("availability", "--rank", "--no-gpu").Says("it is a Slurm login node")
	alice.OK("doctor").Says("SLURM")

	// Accounting, which the lab lacks, refuses like this what would make more than two jobs.
	wrapSbatch(t, c, `[ $(($(sed -n 's/^#SBATCH --array=0-//p' script) + $(squeue -h -r | wc -l))) -lt 2 ] || { echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1; }; exec $real "$@"`)
	alice.Write("b.toml", flaky+numbers(3))
	equal(t, "states", batch(alice, 0).states(), "d2 d2 d2")
	equal(t, "starts", clusterStarts(t, c), "1 1 2 2 3 3")
	equal(t, "copies of the code: the refused batch's, and one", c.Login.Run(t, "alice", "ls -d .fleet/*/v1/projects/*/*/deploys/* | wc -l"), "2")

	alice.Write("b.toml", "modules = ['missing']\ncommand = 'true'\ngpus = 0")
	alice.Fleet("batch", "b.toml").Exits(1).Says("missing")
}

func TestRunOnSlurm(t *testing.T) {
	c := startCluster(t, lab.ClusterSpec{Nodes: 2, GPUs: 2})
	alice := onCluster(t, c, "")
	alice.Write("data.txt", "uploaded\n")
	alice.OK("run", "--dry-run", "--time", "2h", "--", "python", "train.py").Says("#SBATCH --time=2:00:00", "train.py")
	alice.Fleet("run", "--gpus", "2", "--module", "tool/1", "-e", "A=b c", "--", `cat data.txt; echo "$TOOL $A $CUDA_VISIBLE_DEVICES"; echo kept >made; exit 5`).
		Exits(5).Says("uploaded\none b c 0,1\n", "as Slurm's job")
	alice.OK("fetch").Says("1 file")

	ranks := alice.Fleet("run", "--nodes", "2", "--", `echo "$(hostname) $PET_NODE_RANK/$PET_NNODES $MASTER_ADDR $FLEET_NODE_ADDR $FLEET_NODE_GPUS $FLEET_GPU_UUIDS"; touch ~/up$NODE_RANK
		[ $NODE_RANK = 1 ] || exec sleep 600; until [ -e ~/up0 ]; do sleep 0.1; done; exit 3`)
	for rank, node := range c.Nodes {
		ranks.Says(fmt.Sprintf("%s %d/2 %s %s 1 %s", node.Name, rank, c.Nodes[0].Addr, node.Addr, node.UUID(0)))
	}
	equal(t, "a rank's failure ends the job with an error", ranks.Code != 0, "true")

	alice.Fleet("run", "--no-gpu", "--timeout", "1s", "--", "sleep 600").Exits(124).Says("past its time-out")
	alice.OK("run", "--no-gpu", "--", `trap 'echo warned; exit 0' USR1; scancel -b -s USR1 $SLURM_JOB_ID; while :; do sleep 0.2; done`).Says("warned")
	user.Eventually(t, "only the version and the three runs that failed, and may be requeued, have the code", func() bool {
		return c.Login.Run(t, "alice", "find .fleet -name data.txt | wc -l") == "4"
	})

	// One saves its work when asked to end, and one ignores that.
	alice.OK("run", "-d", "--name", "polite", "--", `sh -c 'trap "sleep 1; echo saved; exit" TERM; echo 1 >>~/starts; while :; do sleep 0.2; done'; :`)
	alice.OK("run", "-d", "--name", "deaf", "--", `trap "" TERM; echo 2 >>~/starts; while :; do sleep 0.2; done`)
	awaitClusterStarts(t, c, "1 2")
	follower := alice.Start("logs", "-f", "polite")
	alice.OK("stop", "polite").Says("stopped 1 job")
	follower.Wait().Exits(0).Says("saved")
	alice.OK("kill", "deaf").Says("stopped 1 job")
	equal(t, "the queue", c.Login.Run(t, "root", "squeue -h"), "")
	alice.OK("availability").Says("4 of 4 GPUs free")
	equal(t, "bob's jobs", len(user.Decode[document](user.New(t, "bob").OK("on", c.Login.Name, "ps", "--json")).Hosts[0].Jobs), "0")
}
