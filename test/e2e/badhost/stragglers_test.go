//go:build linux

package badhost_test

import (
	"slices"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestRunStartsWhileAHostHangs(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, larger, smaller)
	bad.HangLogins(t)
	u.OK(never, "run", "--", "echo", "attached").Says("attached", bad.Name+": passed over")
	single := u.Start(never, "--json", "run", "-d", "--", "touch", "/tmp/single")
	awaitFile(t, good, "/tmp/single")
	ranks := u.Start(never, "--json", "run", "-d", "--nodes", "1", "--", "touch", "/tmp/rank")
	awaitFile(t, good, "/tmp/rank")
	equal(t, "ended before the straggler was heard", single.Ended(), "false")
	bad.Wake(t)
	equal(t, "a host that was only slow", statuses(single.Wait().Exits(0)), "skipped ok")
	equal(t, "a host that was only slow", statuses(ranks.Wait().Exits(0)), "skipped ok")

	bad.HangLogins(t)
	equal(t, "a host that hangs", statuses(u.Fleet("--connect-timeout=6", "--json", "run", "-d", "--", "true").Exits(3)), "unreachable ok")
}

func TestTopShowsTheOthersWhileAHostHangs(t *testing.T) {
	t.Parallel()
	u, bad, _ := startPair(t, larger, smaller)
	bad.HangLogins(t)
	top := u.Start(never, "top", "--interval", "200ms").Await("2 of 2 GPUs free; 1 host stale")
	bad.Wake(t)
	top.Await("6 of 6 GPUs free")
}

func TestRunWaitsForAStragglerThatItNeeds(t *testing.T) {
	t.Parallel()
	slow := larger
	slow.RC = "[ -e /tmp/seen ] || { touch /tmp/seen; sleep 5; }"
	u, _, _ := startPair(t, slow, smaller)
	equal(t, "hosts", statuses(u.OK(never, "--json", "run", "-d", "--gpus", "3", "--", "true")), "ok skipped")
}

func TestABatchRunsWhileAHostHangs(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, larger, smaller)
	addBatch(u, "", "true")
	bad.HangHome(t)
	client := u.Start(never, "--json", "batch", "b.toml")
	awaitStarts(t, 6, good)
	bad.Wake(t)
	equal(t, "tasks", tasks(client.Wait().Exits(0)), eachDoneOnce)
	equal(t, "starts", starts(bad, good), "123456")

	bad.HangLogins(t)
	result := u.Fleet("--connect-timeout=6", "--json", "batch", "b.toml", "--fresh").Exits(3).Says("the login shell gives no answer")
	equal(t, "tasks", tasks(result), eachDoneOnce)
}

func TestADetachedBatchGivesAStragglerItsShareAndCancelWaitsForNone(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, larger, smaller)
	addBatch(u, "", "sleep 600")
	bad.HangLogins(t)
	client := u.Start(never, "batch", "b.toml", "--detach")
	awaitStarts(t, 2, good)
	bad.Wake(t)
	client.Wait().Exits(0)
	awaitStarts(t, 6, bad, good)

	bad.HangLogins(t)
	client = u.Start(never, "batch", "b.toml", "--cancel")
	user.Eventually(t, "the tasks of the good host end", func() bool { return good.Run(t, "root", "pgrep -f '^sleep 600' || :") == "" })
	bad.Wake(t)
	client.Wait()
	awaitNoProcess(t, bad)
	equal(t, "starts", starts(bad, good), "123456")
}

// The steps share two hosts, since Docker takes long to boot.
func TestContainersStartBesideABadHost(t *testing.T) {
	t.Parallel()
	u, bad, good := startPair(t, withDocker(larger), withDocker(smaller))
	addService(u)
	total := []string{"--json", "deploy", "train", "--script", "fit", "--total", "2"}
	rollout := []string{"--json", "rollout", "web", "--image", "lab/base"}
	sleep := []string{"--", "sleep", "600"}
	start := func(args ...[]string) *user.Process {
		return u.Start(append([]string{never}, slices.Concat(args...)...)...)
	}
	step := func(name string, do func()) {
		t.Log(name)
		do()
		for _, host := range []*lab.Host{bad, good} {
			host.Reset(t)
			host.Run(t, "root", "rm -f /usr/local/bin/docker")
		}
	}

	step("deploy --total, and a host hangs", func() {
		bad.HangLogins(t)
		client := start(total)
		awaitContainers(t, client, good, 2)
		bad.Wake(t)
		equal(t, "hosts", statuses(client.Wait().Exits(0)), "skipped ok")
	})
	step("deploy --total, and a launch lock is held", func() {
		defer bad.HoldLaunchLock(t)()
		equal(t, "hosts", statuses(start(total).Wait().Exits(0).Says("held its launch lock")), "skipped ok")
		equal(t, "containers", containers(t, good), "2")
	})
	step("deploy --total, and no claim can be written", func() {
		defer bad.FillDisk(t, "/var/tmp")()
		equal(t, "hosts", statuses(start(total).Wait().Exits(1).Says("the disk that holds /var/tmp")), "failed ok")
		equal(t, "containers", containers(t, good), "2")
	})
	step("deploy --total, and Docker's disk is full", func() {
		good.StartProcess(t, "bob", 0, "python", 8000) // so that the bad host is the less loaded
		defer bad.FillDisk(t, "/var/lib/docker")()
		result := u.Fleet("--json", "deploy", "train", "--script", "fit", "--total", "1").Exits(1).Says("no space left")
		equal(t, "hosts", statuses(result), "failed ok")
	})
	step("deploy within max_gpus, and a launch lock is held", func() {
		config := u.Read("fleet.toml")
		defer u.Write("fleet.toml", config)
		u.Write("fleet.toml", config+"max_gpus = 1\n")
		defer bad.HoldLaunchLock(t)()
		equal(t, "hosts", statuses(u.OK("--json", "deploy", "train", "--script", "fit")), "skipped ok")
		equal(t, "containers", containers(t, good), "1")
	})
	step("rollout, and a host hangs", func() {
		bad.HangLogins(t)
		client := start(rollout, sleep)
		awaitContainers(t, client, good, 1)
		bad.Wake(t)
		equal(t, "hosts", statuses(client.Wait().Exits(0)), "ok ok")
	})
	step("rollout, and a pull hangs and then brings another image", func() {
		good.Before(t, "docker", `[ "$2" != pull ] || exit 0`)
		bad.Before(t, "docker", `[ "$2" != pull ] || { until [ -e /tmp/pulled ]; do sleep 0.2; done; exit 0; }`)
		good.Run(t, "root", "docker tag lab/base app")
		client := start([]string{"--json", "rollout", "web", "--image", "app", "--pull", "always"}, sleep)
		awaitContainers(t, client, good, 1)
		bad.Run(t, "root", "docker tag lab/cuda app && touch /tmp/pulled")
		equal(t, "hosts", statuses(client.Wait().Exits(1).Says("not the same image")), "skipped ok")
		equal(t, "containers of the other image", containers(t, bad), "0")
	})
	step("rollout in waves, and the first one's launch lock is held", func() {
		release := bad.HoldLaunchLock(t)
		client := start(rollout, []string{"--batch", "1"}, sleep)
		awaitContainers(t, client, good, 1)
		release()
		equal(t, "hosts", statuses(client.Wait().Exits(0)), "ok ok")
	})
	step("a batch, and a pull hangs", func() {
		u.Write("b.toml", "image = 'lab/base'\ncommand = 'echo {n}'\n[matrix]\nn = [1, 2]\n")
		bad.Before(t, "docker", `case "$*" in *lab/base*) exec sleep 1d ;; esac`)
		equal(t, "tasks", tasks(start([]string{"--json", "batch", "b.toml"}).Wait().Exits(0).Says("still getting the code or the image")), "d1 d1")
	})
}
