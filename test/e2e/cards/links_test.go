//go:build linux

package cards_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func groupsOf(result user.Result) string {
	var groups []string
	for _, host := range user.Decode[document](result).Hosts {
		for _, j := range host.Jobs {
			groups = append(groups, fmt.Sprint(j.GPUs, j.Link))
		}
	}
	return strings.Join(groups, " ")
}

func TestJobsGetLinkedCards(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 8, Linked: [][]int{{0, 2}, {1, 3}, {4, 5}, {6, 7}}, Docker: true, Compose: lab.ComposePlugin})[0]
	alice := newProject(t, "alice", host)
	alice.OK("run", "--gpus", "2", "--dry-run", "--", "true").Says("GPU 0,2 (NV12)")
	alice.OK("deploy", "train", "--gpus", "2", "--dry-run").Says("1,3 (NV12)")
	alice.OK("rollout", "server", "--image", "lab/base", "--gpus", "2", "--dry-run").Says("0,2 (NV12)")
	equal(t, "a deploy's groups", groupsOf(alice.OK("deploy", "train", "--gpus", "2", "--dry-run", "--json")),
		"[0 2]NV12 [1 3]NV12 [4 5]NV12 [6 7]NV12")

	host.StartProcess(t, "bob", 4, "python", 9000)
	equal(t, "a job of one card", groupsOf(alice.OK("run", "--detach", "--json", "--", "sleep", "600")), "[5]")
	equal(t, "a hold", groupsOf(alice.OK("hold", "--gpus", "2", "--for", "1h", "--json")), "[0 2]NV12")
	bob := newProject(t, "bob", host)
	bob.Write("pairs.toml", "gpus = 2\nslots = 1\ncommand = 'echo $FLEET_GPUS >/tmp/pair'\n")
	bob.OK("batch", "pairs.toml")
	equal(t, "a task's cards", host.Run(t, "root", "cat /tmp/pair"), "1,3")
}

func TestPerGPUKeepsToWhatACardCanHold(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, MemoryMiB: 24564})[0]
	host.SetCard(t, 1, func(card *lab.Card) { card.Exclusive = true })
	alice := newProject(t, "alice", host)
	alice.Write("sweep.toml", "per_gpu = 12\ngpu_memory = '6G'\ncommand = 'echo $FLEET_GPUS >>/tmp/cards; sleep 60{n}'\n[matrix]\nn = [1, 2, 3, 4, 5, 6, 7]\n")
	alice.OK("batch", "sweep.toml", "--detach")
	user.Eventually(t, "the cards are full", func() bool {
		return strings.Contains(alice.OK("batch", "sweep.toml", "--status").Stdout, "5 running, 2 pending")
	})
	user.Eventually(t, "they have told their cards", func() bool { return host.Run(t, "root", "cat /tmp/cards | wc -l") == "5" })
	equal(t, "the tasks' cards", host.Run(t, "root", "sort /tmp/cards | xargs"), "0 0 0 0 1")
}
