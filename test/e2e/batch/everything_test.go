//go:build linux

package batch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// Together they want six cards of four, and none of them allocates memory.
func TestDeployRunBatchAndRolloutAtOnceNeverShareACard(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, dockerHost)[0]
	const hold = "echo $FLEET_GPU_UUIDS >>/tmp/starts; sleep 1d"
	host.Run(t, "root", "install -m 666 /dev/null /tmp/starts")
	users := []*user.User{}
	for _, login := range []string{"alice", "bob"} {
		u := newProject(t, login, "command = '"+hold+" # {n}'"+numbers(2), host)
		u.Write("docker/compose.yaml", "services:\n  train: {image: lab/base, init: true, command: sleep 1d}\n")
		users = append(users, u)
	}
	for race := range 2 {
		one, other := users[race], users[1-race]
		for _, p := range []*user.Process{
			one.Start("deploy", "train", "-n", "2", "--no-port"),
			other.Start("rollout", fmt.Sprint("tf", race), "--image", "lab/base", "--init", "--gpus", "1", "--", "sleep", "1d"),
			one.Start("run", "--detach", "--", hold),
			other.Start("batch", "b.toml", "--detach"),
		} {
			// Whoever comes too late is refused, and says so.
			if result := p.Wait(); result.Code != 0 && !strings.Contains(result.Stdout+result.Stderr, "free") {
				t.Fatal(result)
			}
		}
		var given []string
		user.Eventually(t, "four cards are in use", func() bool {
			given = starts(t, host)
			for name := range strings.FieldsSeq(host.Run(t, "root", "docker ps -q")) {
				for _, index := range host.ContainerGPUs(t, name) {
					given = append(given, host.UUID(index))
				}
			}
			return len(given) >= 4
		})
		slices.Sort(given)
		if len(given) != 4 || len(slices.Compact(slices.Clone(given))) != 4 {
			t.Fatalf("race %d gave out %v", race, given)
		}
		other.Fleet("batch", "b.toml", "--cancel")
		for _, u := range users {
			u.Fleet("kill", "*") // it may have no job
		}
		host.Run(t, "root", ": >/tmp/starts")
	}
}

func TestAResumeOnOtherHostsAndACleanLoseNothing(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", gated+"retries = 1"+numbers(1), hosts[1])
	alice.OK("on", hosts[0].Name, "batch", "b.toml", "--detach").Says("'fleet on " + hosts[0].Name + " batch b.toml'")
	awaitStarts(t, hosts[0], 1)
	alice.Fleet("batch", "b.toml").Exits(2).Says("is on " + hosts[0].Name)

	// With its runner gone, only the job itself knows that it went well.
	hosts[0].Run(t, "root", "kill -KILL $(pgrep -u alice -f 'helper queu[e]-'); touch /tmp/go")
	user.Eventually(t, "the task ends", func() bool { return strings.Contains(alice.OK("on", hosts[0].Name, "ps").Stdout, "1 done") })
	alice.OK("on", hosts[0].Name, "clean")
	alice.OK("on", hosts[0].Name, "batch", "b.toml")
	equal(t, "starts", len(starts(t, hosts[0]))+len(starts(t, hosts[1])), "1")
}

func TestABatchRunsOnTheHostsOfAHostFile(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", "command = 'true'", hosts[1])
	alice.Write("hosts.txt", hosts[0].Name+"\n")
	equal(t, "host", batch(alice, 0, "--hostfile", "hosts.txt").Tasks[0].Host, hosts[0].Name)
}
