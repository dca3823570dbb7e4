//go:build linux

package upgrade_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const composeFile = `services:
  train:
    image: lab/base
    init: true
    network_mode: none
    volumes: [../out:/out]
`

func TestJobsOfTheReleasedFleetAreListedFetchedAndStopped(t *testing.T) {
	host := startHost(t, lab.HostSpec{GPUs: 2, Docker: true, Compose: lab.ComposePlugin})
	released, current := newProject(t, "alice", host, "")
	current.Write("docker/compose.yaml", composeFile)

	released.Fleet("run", "--name", "ended", "--", "echo trained; echo weights >out/model; echo notes >beside; exit 7").Exits(7)
	released.OK("run", "-d", "--name", "bare", "--", "echo epoch; exec sleep 1d")
	released.OK("deploy", "train", "-n", "1", "--no-port", "--", "sh", "-c", "echo half >/out/checkpoint; echo serving; sleep 1d")
	before := jobs(released)
	equal(t, "jobs", jobs(current), before)
	equal(t, "running jobs in "+before, strings.Count(before, ":running"), "2")
	equal(t, "free cards", freeCards(current), "0")

	for name, line := range map[string]string{"ended": "trained", "bare": "epoch", "train": "serving"} {
		current.AwaitLog(name, line)
	}
	current.OK("clean")
	current.OK("fetch")
	equal(t, "the ended job's result", readOnly(t, current, "results/*/out/model"), "weights\n")
	equal(t, "what it wrote beside its code", readOnly(t, current, "results/*/deploy-*/beside"), "notes\n")
	equal(t, "the container's result", readOnly(t, current, "results/*/out/checkpoint"), "half\n")

	current.OK("stop", "*").Says("stopped 2 jobs")
	equal(t, "running jobs", strings.Count(jobs(current), ":running"), "0")
	equal(t, "free cards after the stop", freeCards(current), "2")
	awaitNoProcess(t, host)
	current.OK("clean")
	equal(t, "jobs after a clean", jobs(current), "")
}

// No job here touches its card, so only a claim can keep a bare job's.
func TestEachVersionRespectsTheOthersClaims(t *testing.T) {
	host := startHost(t, lab.HostSpec{GPUs: 4, Docker: true})
	released, _ := newProject(t, "alice", host, "")
	_, current := newProject(t, "bob", host, "")
	holders := map[int]int{}
	start := func(u *user.User, name string, flags ...string) {
		args := slices.Concat([]string{"run", "-d", "--name", u.Login + "_" + name}, flags, []string{"--", "sleep", "1d"})
		holders[ask(u, args...).Hosts[0].Jobs[0].GPUs[0]]++
	}
	start(released, "bare")
	start(current, "bare")
	start(released, "boxed", "--image", "lab/base")
	start(current, "boxed", "--image", "lab/base")
	equal(t, "jobs on each card", holders, "map[0:1 1:1 2:1 3:1]")
	released.Fleet("run", "--", "true").Exits(exitNoFreeGPU)
	current.Fleet("run", "--", "true").Exits(exitNoFreeGPU)
	released.OK("availability").Says("bob_bare", "bob_boxed")
	current.OK("availability").Says("alice_bare", "alice_boxed")

	// A queue decides on the host, and must wait for the other version's card too.
	for _, u := range []*user.User{released, current} {
		u.Write("b.toml", "command = 'nvidia-smi -i $CUDA_VISIBLE_DEVICES --query-gpu=uuid --format=csv,noheader >>/tmp/cards-$(id -un)'\n[matrix]\nn = [1, 2, 3]\n")
		freed := ask(u, "kill", u.Login+"_bare").Hosts[0].Jobs[0].GPUs[0]
		u.OK("batch", "b.toml")
		equal(t, "the cards of "+u.Login+"'s tasks", host.Run(t, "root", "sort -u /tmp/cards-"+u.Login), host.UUID(freed))
		user.Eventually(t, "the card is free again", func() bool { return freeCards(u) == 1 })
		start(u, "again")
	}
}

func TestARolloutReplacesTheReleasedFleetsAndComparesWithItsTimings(t *testing.T) {
	host := startHost(t, lab.HostSpec{GPUs: 1, Docker: true})
	released, current := newProject(t, "alice", host, `[rollout.tf]
image = "lab/base"
command = ["sleep", "1d"]
gpus = 1
init = true
network = "none"
ready = "true"
`)
	container := func() string { return host.Run(t, "root", "docker ps -q") }
	current.Write("before.json", released.OK("rollout", "tf", "--json").Stdout)
	old := container()

	current.Fleet("rollout", "tf", "--ready", "false", "--ready-timeout", "1").Exits(1)
	equal(t, "the container after a failed rollout", container(), old)
	equal(t, "free cards after it", freeCards(released), "0")

	current.OK("rollout", "tf", "--compare", "before.json").Says("MEDIANS", "before", "change")
	if now := container(); now == old || len(strings.Fields(now)) != 1 {
		t.Errorf("the containers %q run in place of %s", now, old)
	}
	equal(t, "free cards as the released fleet sees them", freeCards(released), "0")
}

func TestTheReleasedFleetsKeyStillLogsIn(t *testing.T) {
	host := startHost(t, lab.HostSpec{})
	released, current := newProject(t, "alice", host, "")
	released.OK("keys", "setup")
	key, err := os.ReadFile(current.Home + "/.config/fleet/keys/id_fleet.pub")
	if err != nil {
		t.Fatal(err)
	}
	host.Run(t, "alice", "cd .ssh && grep -F '"+strings.Fields(string(key))[1]+"' authorized_keys >only && mv only authorized_keys")

	current.OK("keys", "status").Says("works")
	current.OK("keys", "rotate")
	current.OK("exec", "--", "true")
	current.OK("keys", "revoke", "--force").Says("removed the key from 1 host")
}
