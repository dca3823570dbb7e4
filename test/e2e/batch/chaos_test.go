//go:build linux

package batch_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestABatchGoesOnWithoutItsClient(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", strings.Replace(gated, "echo up {n}", "cat code", 1)+numbers(6), hosts...)
	alice.Write("code", "frozen")
	alice.OnTerminal("batch", "b.toml").Await("they go on").Signal(syscall.SIGKILL).Wait()
	alice.Write("code", "edited")
	hosts[0].Cut(t)
	for _, host := range hosts {
		host.Run(t, "root", "touch /tmp/go")
		awaitStarts(t, host, 3)
		awaitQuiet(t, host)
	}
	equal(t, "with a host cut off", batch(alice, 3, "--connect-timeout", "3").states(), "u0 d1 u0 d1 u0 d1")
	hosts[0].Mend(t)
	for _, task := range batch(alice, 0).Tasks {
		equal(t, task.Name, alice.Read("results/b/"+task.Name+"/fleet.log"), "frozen")
	}
}

func TestARebootLosesOnlyWhatRanAndSaysSo(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", gated+numbers(3), host)
	alice.Start("batch", "b.toml").Await("running n=1").Signal(os.Interrupt).Wait().Exits(130).Says("the tasks go on")
	awaitStarts(t, host, 1)
	alice.AwaitLog("b", "up 1")
	host.Reboot(t)
	equal(t, "before a resume", status(alice).states(), "u1 p0 p0")
	alice.OK("clean")
	host.Run(t, "root", "touch /tmp/go")
	alice.Fleet("batch", "b.toml").Exits(1).Says("| up 1", "the task was lost", "2 done, 1 failed")
	equal(t, "starts", len(starts(t, host)), "3")

	host.Run(t, "alice", "rm -rf .fleet")
	alice.Fleet("batch", "b.toml").Exits(1).Says("no longer has")
	equal(t, "--retry-failed", batch(alice, 0, "--retry-failed").states(), "d1 d1 d1")
	equal(t, "starts", len(starts(t, host)), "4")
}

// The faults are seeded; where they strike depends on the machine's pace.
func TestNoTaskRunsTwiceThroughChaos(t *testing.T) {
	t.Parallel()
	count, rebootRound := lab.Size(60, 200), lab.Size(3, 8)
	random := rand.New(rand.NewPCG(5, 200))
	hosts := lab.Start(t, lab.HostSpec{GPUs: 3}, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 2})
	withOtherTools(t, hosts[1])
	// One host is slow, so that tasks move.
	hosts[0].Run(t, "root", "touch /tmp/slow")
	alice := newProject(t, "alice", `command = 'echo {n} >>/tmp/starts; [ ! -e /tmp/slow ] || sleep 3; echo {n} >"$FLEET_OUT/n"'`+numbers(count), hosts...)
	resume := func() *user.Process { return alice.Start("batch", "b.toml", "--json") }
	started := func() (all []string) {
		for _, host := range hosts {
			all = append(all, starts(t, host)...)
		}
		return all
	}

	clients := []*user.Process{resume(), resume()}
	for round := 0; round <= rebootRound || len(started()) < count*9/10; round++ {
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		host, which := hosts[random.IntN(len(hosts))], random.IntN(2)
		fault := random.IntN(5)
		switch {
		case round == rebootRound:
			host.Reboot(t)
		case fault < 2 || clients[which].Ended():
			clients[which].Signal(syscall.SIGKILL).Wait()
			clients[which] = resume()
		case fault == 2:
			host.Cut(t)
			time.Sleep(500 * time.Millisecond)
			host.Mend(t)
		default:
			host.Run(t, "root", "kill -KILL $(ps -eo pid=,args= | awk '/queu[e]-"+[]string{"worker", "runner"}[which]+"/ { print $1 }') 2>/dev/null || :")
		}
	}
	hosts[0].Run(t, "root", "rm /tmp/slow")
	for _, client := range clients {
		client.Wait()
	}

	tasks, runs := user.Decode[document](resume().Wait()).Tasks, map[string]int{}
	for _, n := range started() {
		runs[n]++
	}
	lost := 0
	for i, task := range tasks {
		n := fmt.Sprint(i + 1)
		switch {
		case runs[n] > 1 || task.Attempts != 1:
			t.Errorf("task %s ran %d times, in %d attempts", n, runs[n], task.Attempts)
		case task.State == "done":
			equal(t, "result", alice.Read("results/b/n="+n+"/n"), n+"\n")
		case task.State == "failed" && task.Note == "lost":
			lost++
		default:
			t.Errorf("task %s is neither done nor reported lost: %+v", n, task)
		}
	}
	equal(t, "tasks", len(tasks), fmt.Sprint(count))
	equal(t, "few were lost", lost < max(count/5, 20), "true")
	t.Log(lost, "were lost")
}
