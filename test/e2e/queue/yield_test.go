//go:build linux

package queue_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// resuming counts its attempts in its checkpoint, ends well when it is asked to, and ends by itself in its third.
const resuming = `n=$(($(cat $FLEET_CHECKPOINT/n 2>/dev/null || echo 0) + 1)); trap 'echo $n >$FLEET_CHECKPOINT/n; exit 0' TERM
	echo attempt $n on $FLEET_GPUS; [ $n != 3 ] || { echo $n >$FLEET_OUT/attempts; exit 7; }; while :; do sleep 0.1; done`

func TestALowJobYieldsAndGoesOnFromItsCheckpoint(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"bare": nil, "image": {"--image", "lab/base"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: flags != nil})[0]
			alice, bob := newUser(t, "alice", host), newUser(t, "bob", host)
			low := alice.Start(append(append([]string{"run", "--priority", "low", "--name", "low"}, flags...), "--", resuming)...)
			low.Await("attempt 1 on 0")
			follower := alice.Start("logs", "-f", "low").Await("attempt 1")

			bob.Fleet("run", "--priority", "low", "--", "true").Exits(4)
			bob.OK("run", "--", "echo mine").Says("mine", "yielding")
			low.Await("attempt 2 on 0")

			leave := host.StartProcess(t, "carol", 0, "python", 3000)
			awaitQueue(t, bob, "low")
			equal(t, "carol's process", host.Run(t, "root", "pgrep -c -u carol sleep"), "1")
			leave()
			low.Wait().Exits(7).Says("attempt 3 on 0")
			follower.Wait().Exits(0).Says("attempt 2 on 0", "attempt 3 on 0")
			awaitQuiet(t, host)

			alice.OK("fetch")
			all := jobs(alice)
			equal(t, "its result", alice.Read("results/"+host.Name+"/job-"+all[0].ID+"/attempts"), "3\n")
			equal(t, "jobs listed", len(all), "1")
			logs, _ := filepath.Glob(alice.Path("results/*/fleet-logs/*"))
			log := alice.Read("results/" + host.Name + "/fleet-logs/" + filepath.Base(logs[0]))
			equal(t, "attempts in its log", fmt.Sprint(strings.Count(log, " on 0")), "3")
			alice.OK("clean", "--results")
			equal(t, "jobs after clean", len(jobs(alice)), "0")
		})
	}
}

func TestAQueuedServiceOutlastsItsUploadAndALowDeployYields(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true, Compose: lab.ComposePlugin})[0]
	alice, bob := newUser(t, "alice", host), newUser(t, "bob", host)
	alice.Write("compose.yaml", "services:\n  work:\n    image: lab/base\n    network_mode: none\n    volumes: [./src:/src]\n"+
		"    env_file: .env\n    command: sleep 3600\n")
	alice.Write(".env", "WORD=secret\n")
	alice.Write("src/text", "as queued")
	start(bob, "first").Exits(0)
	alice.OK("run", "--queue", "--service", "work", "--name", "queued", "--", "echo $WORD $(cat /src/text) $FLEET_GPUS >$FLEET_OUT/seen")
	alice.OK("run", "--after", "queued", "--name", "next", "--no-gpu", "--", "cat $FLEET_AFTER/seen")
	alice.Write("src/text", "edited")
	alice.OK("clean", "--results", "--yes")
	equal(t, "its kind", awaitState(t, alice, "queued", "pending").Kind, "container")
	letGo(t, host, "first")
	awaitState(t, alice, "next", "done")
	alice.OK("logs", "next").Says("secret as queued 0")

	alice.OK("deploy", "work", "--priority", "low", "--grace", "1", "--no-port")
	start(bob, "second").Exits(0)
	awaitStarts(t, host, "first second")
	user.Eventually(t, "it waits again", func() bool { return strings.Contains(alice.OK("ps").Stdout, "attempt 2: ") })
	alice.OK("stop", "work")
	letGo(t, host, "second")
	awaitQuiet(t, host)
	equal(t, "containers that run", host.Run(t, "root", "docker ps -q"), "")
}

func TestPeopleShareACardByMemory(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2, MemoryMiB: 24 << 10})[0]
	alice, bob, carol := newUser(t, "alice", host), newUser(t, "bob", host), newUser(t, "carol", host)
	start(alice, "grower", "--share", "10G").Exits(0).Says("GPU 0")
	compute(t, host, "grower", 0, 9000)
	start(bob, "modest", "--share", "10G").Exits(0).Says("GPU 0")
	compute(t, host, "modest", 0, 2000)
	start(carol, "whole").Exits(0).Says("GPU 1")
	carol.Fleet("run", "--share", "2G", "--", "true").Exits(4).Says("no shared one with 2G to spare")
	carol.Fleet("run", "--", "true").Exits(4)
	carol.Fleet("run", "--queue", "--share", "23G", "--", "true").Exits(4).Says("more than a GPU here has")
	carol.OK("run", "--share", "500M", "--", "echo $XLA_PYTHON_CLIENT_PREALLOCATE").Says("false")

	compute(t, host, "grower", 0, 5000)
	mentions(t, awaitState(t, alice, "grower", "failed").Note, "outgrew its share")
	equal(t, "the job that kept to its share", jobs(bob, "modest")[0].State, "running")
	host.StartProcess(t, "carol", 0, "python", 100)
	alice.Fleet("run", "--share", "1G", "--", "true").Exits(4)
}

func TestAHoldKeepsCardsForItsOwner(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 3})[0]
	alice, bob := newUser(t, "alice", host), newUser(t, "bob", host)
	start(bob, "first").Exits(0)
	alice.OK("hold", "--for", "1h").Says("holding", "GPU 1", "for 1h")
	letGo(t, host, "first")
	awaitState(t, bob, "first", "done")
	start(alice, "own").Exits(0).Says("GPU 1")
	letGo(t, host, "own")
	awaitState(t, alice, "own", "done")
	start(bob, "all", "--gpus", "3").Exits(0).Says("queued")
	alice.OK("run", "--", "echo on $FLEET_GPUS").Says("on 1")
	alice.OK("stop", "hold")
	awaitStarts(t, host, "first own all")

	letGo(t, host, "all")
	alice.OK("hold", "--for", "3s", "--wait", "--name", "brief")
	awaitState(t, alice, "brief", "done")
	user.Eventually(t, "all is free", func() bool { return bob.Fleet("run", "--gpus", "3", "--", "true").Code == 0 })
}
