//go:build linux

package upgrade_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// A task notes its start in the folder gates, and lasts until it is let go. The first needs no leave.
func gatedBatch(gates, keys string) string {
	return keys + `command = '''
echo {n} >>` + gates + `/starts; echo up {n}
until [ {n} = 1 ] || [ -e ` + gates + `/go ]; do sleep 0.1; done
echo result {n} >out.txt'''
outputs = ["out.txt"]
[matrix]
n = [1, 2, 3, 4, 5]
`
}

// A halfDone is a batch of five tasks on two cards, of which the released fleet has finished one and started two more.
type halfDone struct {
	t                 *testing.T
	host              *lab.Host
	gates             string
	released, current *user.User
}

func leaveHalfDone(t *testing.T, host *lab.Host, gates, config, keys string) halfDone {
	t.Helper()
	released, current := newProject(t, "alice", host, config)
	host.Run(t, "alice", "mkdir -m 777 "+gates+" && install -m 666 /dev/null "+gates+"/starts")
	current.Write("b.toml", gatedBatch(gates, keys))
	released.OK("batch", "b.toml", "--detach")
	b := halfDone{t, host, gates, released, current}
	user.Eventually(t, "three tasks have started", func() bool { return b.starts() == "1 2 3" })
	user.Eventually(t, "the status shows them", func() bool { return strings.Count(b.states(), "running") == 2 })
	equal(t, "states", b.states(), "done running running pending pending")
	return b
}

func (b halfDone) starts() string {
	return b.host.Run(b.t, "alice", "sort -n "+b.gates+"/starts | xargs")
}

func (b halfDone) states() string {
	var states []string
	for _, task := range user.Decode[document](b.current.Fleet("batch", "b.toml", "--status", "--json")).Tasks {
		states = append(states, task.State)
	}
	return strings.Join(states, " ")
}

// finish lets the tasks go, resumes the batch, and checks every task's result.
func (b halfDone) finish(flags ...string) {
	b.t.Helper()
	b.host.Run(b.t, "alice", "touch "+b.gates+"/go")
	b.current.OK(append([]string{"batch", "b.toml"}, flags...)...)
	equal(b.t, "states at the end", b.states(), "done done done done done")
	for n := 1; n <= 5; n++ {
		folder := fmt.Sprintf("results/b/n=%d/", n)
		equal(b.t, folder+"out.txt", b.current.Read(folder+"out.txt"), fmt.Sprintf("result %d\n", n))
		equal(b.t, folder+"fleet.log", b.current.Read(folder+"fleet.log"), fmt.Sprintf("up %d\n", n))
	}
}

func TestAHalfDoneBatchIsResumedBesideItsWorker(t *testing.T) {
	b := leaveHalfDone(t, startHost(t, lab.HostSpec{GPUs: 2}), "/tmp/gates", "", "")
	b.current.OK("batch", "b.toml", "--detach")
	b.current.OK("ps").Says("alice_b_n2", "alice_b_n3")
	b.current.AwaitLog("alice_b_n2", "up 2")
	b.current.OK("clean")
	b.finish()
	equal(t, "starts", b.starts(), "1 2 3 4 5")
	awaitNoProcess(t, b.host)
}

func TestAHalfDoneBatchOfContainersIsResumedWithoutItsWorker(t *testing.T) {
	keys := "image = 'lab/base'\ninit = true\nnetwork = 'none'\nvolumes = ['/tmp/gates:/tmp/gates']\n"
	b := leaveHalfDone(t, startHost(t, lab.HostSpec{GPUs: 2, Docker: true}), "/tmp/gates", "", keys)
	b.host.Run(t, "alice", `kill -KILL $(ps -o pid=,args= -U alice | awk '/\/progra[m] work/ { print $1 }')`)
	b.current.OK("batch", "b.toml", "--detach")
	b.finish()
	equal(t, "starts", b.starts(), "1 2 3 4 5")
	awaitNoProcess(t, b.host)
}

func TestAHalfDoneBatchIsResumedWithoutItsRunnersAndThenRefusedByTheReleasedFleet(t *testing.T) {
	b := leaveHalfDone(t, startHost(t, lab.HostSpec{GPUs: 2}), "/tmp/gates", "", "")
	b.host.Run(t, "alice", `kill -KILL $(ps -o pid=,args= -U alice | awk '/\/progra[m] / { print $1 }')`)
	b.current.OK("batch", "b.toml", "--detach")
	b.released.Fleet("batch", "b.toml").Exits(1).Says("a later fleet")
	b.finish()
	equal(t, "starts", b.starts(), "1 2 3 4 5")
	awaitNoProcess(t, b.host)
}

func TestTheRetryOfAReleasedRunnerIsQueuedAgain(t *testing.T) {
	b := leaveHalfDone(t, startHost(t, lab.HostSpec{GPUs: 2}), "/tmp/gates", "", "retries = 1\n")
	client := b.current.Start("batch", "b.toml").Await("they go on")
	b.host.Run(t, "alice", `job=$(dirname "$(grep -l alice_b_n2 .fleet/*/v1/jobs/*/record)"); pkill -KILL -s "$(cut -d ' ' -f 3 "$job/started")"`)
	user.Eventually(t, "the fourth task has the card", func() bool { return b.starts() == "1 2 3 4" })
	b.host.Run(t, "alice", "touch "+b.gates+"/go")
	client.Wait().Exits(0)
	b.finish()
	equal(t, "starts", b.starts(), "1 2 2 3 4 5")
	awaitNoProcess(t, b.host)
}

func TestAHalfDoneBatchIsCancelled(t *testing.T) {
	b := leaveHalfDone(t, startHost(t, lab.HostSpec{GPUs: 2}), "/tmp/gates", "", "")
	b.current.OK("batch", "b.toml", "--cancel")
	awaitNoProcess(t, b.host)
	equal(t, "free cards", freeCards(b.current), "2")
	equal(t, "starts after the cancel", b.starts(), "1 2 3")
	b.finish("--retry-failed")
	equal(t, "starts after a retry of the two that were stopped", b.starts(), "1 2 2 3 3 4 5")
}

func TestASlurmSubmissionIsListedStoppedAndResumed(t *testing.T) {
	t.Parallel()
	login := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 2}).Login
	b := leaveHalfDone(t, login, "/home/alice/gates", "[hosts."+login.Name+"]\nscheduler = 'slurm'\n", "")
	b.current.OK("batch", "b.toml", "--detach")
	b.current.OK("ps").Says("alice_b_n2", "alice_b_n5")
	b.current.AwaitLog("alice_b_n2", "up 2")
	b.current.OK("stop", "alice_b_n3").Says("stopped 1 job")
	user.Eventually(t, "the fourth task has its card", func() bool { return b.starts() == "1 2 3 4" })
	b.finish("--retry-failed")
	equal(t, "starts", b.starts(), "1 2 3 3 4 5")
}
