//go:build linux

package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Each call of docker costs as much as twenty small programs, so their number is what a deploy's speed rests on.
func TestAnUnchangedProjectCostsFewCallsOfDocker(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	alice := newProject(t, "alice", host)
	alice.OK("deploy", "train", "--script", "fit", "--no-gpu")
	host.Before(t, "docker", `echo $* >>/tmp/calls`)
	t.Cleanup(func() { host.Run(t, "root", "rm -f /usr/local/bin/docker /tmp/calls") })

	result := ask(alice, "deploy", "train", "--script", "fit", "-n", "2").Hosts[0]
	equal(t, "files sent, and a build", fmt.Sprint(result.FilesSent, result.Built), "0 false")
	log := host.Run(t, "root", "cat /tmp/calls")
	calls := func(words ...string) (count int) {
		for call := range strings.Lines(log) {
			if !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(strings.Fields(call), word) }) {
				count++
			}
		}
		return count
	}
	equal(t, "calls of Compose, renders and runs", []int{calls("compose"), calls("compose", "config"), calls("compose", "run")}, "[3 1 2]")
	equal(t, "builds and pulls", calls("build")+calls("pull"), "0")
	// Two probes, the image, the first job's wait and log, and for each container its name, its check, its wait and its log.
	if others := calls() - calls("compose"); others > 2*2+1+2+2*4 {
		t.Errorf("%d other calls:\n%s", others, log)
	}

	host.Run(t, "root", "docker kill alice_train_fit_0; until [ $(ls /var/tmp/fleet/claims | wc -l) = 2 ]; do sleep 0.05; done")
	again := ask(alice, "deploy", "train", "--script", "fit", "-n", "1").Hosts[0].Jobs
	equal(t, "the name of an ended job is taken over", again[0].Name, "alice_train_fit_0")
}
