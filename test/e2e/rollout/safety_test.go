//go:build linux

package rollout_test

import (
	"os"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// pause is sh that waits for whilePaused.
const pause = `{ : >/tmp/paused; while [ -e /tmp/paused ]; do sleep 0.05; done; }`

func whilePaused(t *testing.T, host *lab.Host, look func()) {
	t.Helper()
	user.Eventually(t, "a pause", func() bool {
		_, err := os.Stat(host.Path("/tmp/paused"))
		return err == nil
	})
	look()
	host.Run(t, "root", "rm /tmp/paused")
}

func TestAFailedRolloutLeavesTheOldContainer(t *testing.T) {
	hosts := borrow(t, 2)
	registry := hosts[0].StartRegistry(t, lab.RegistryOptions{})
	image := registry.Address + "/bench:1"
	hosts[0].Run(t, "root", "docker tag lab/base "+image+" && docker push "+image)
	u := newProject(t, "alice", idle+"gpus = 2", hosts...)
	u.OK("rollout", "tf", "--image", image)
	before := running(t, hosts[0]) + running(t, hosts[1])
	fails := func(says string, args ...string) {
		t.Helper()
		result := u.Fleet(append([]string{"rollout", "tf", "--json"}, args...)...).Exits(1).Says(says, `"running_image":"`+image)
		equal(t, says, outcome(result), "[failed:old failed:old]")
		equal(t, "running after "+says, running(t, hosts[0])+running(t, hosts[1]), before)
	}

	fails("not found", "--image", registry.Address+"/bench:bad")
	registry.Stop(t)
	fails("connection refused", "--image", image, "--pull", "always")
	fails("not ready in 1s", "--ready", "false", "--ready-timeout", "1")
	fails("exit code 7:\\nno licence", "--ready", "false", "--", "sh", "-c", "echo no licence; exit 7")
	fails("would not start", "--init=false", "--", "no-such-program")
	equal(t, "the claim", claimed(t, hosts[0]), "bbff")

	interrupted := u.Start("rollout", "tf", "--ready", "false", "--ready-timeout", "1h").Await(hosts[0].Name + ": ready").Await(hosts[1].Name + ": ready")
	interrupted.Signal(os.Interrupt).Wait().Exits(130).Says("the old tf runs on")
	equal(t, "running after Ctrl-C", running(t, hosts[0])+running(t, hosts[1]), before)

	hosts[0].Before(t, "docker", `[ "$2" != pull ] || `+pause)
	interrupted = u.Start("on", hosts[0].Name, "rollout", "tf", "--pull", "always", "--json")
	whilePaused(t, hosts[0], func() {
		equal(t, "Ctrl-C in a pull", outcome(interrupted.Signal(os.Interrupt).Wait().Exits(130)), "[failed:old]")
	})

	u.OK("stop", "tf")
	equal(t, "the claim after stop", claimed(t, hosts[0]), "ffff")
}

func TestACleanInTheMiddleLosesNoContainer(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle, host)
	u.OK("rollout", "tf", "-e", "WHICH=first")
	rollout := u.Start("rollout", "tf", "--ready", "false", "--ready-timeout", "1h").Await(": ready")
	u.OK("clean").Says("removed 1 ended job")
	rollout.Signal(os.Interrupt).Wait().Exits(130).Says("a fresh container")
	equal(t, "running", host.Run(t, "root", "docker exec tf sh -c 'echo $WHICH'"), "first")
}

func TestAHealthCheckStandsInForReady(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", "image = 'lab/base'\ncommand = ['sleep', '1d']\ninit = true\ndocker_args = ['--health-interval=100ms']", host)
	u.OK("rollout", "tf", "--docker-arg=--health-cmd=true")
	u.Fleet("rollout", "tf", "--docker-arg=--health-cmd=false", "--ready-timeout", "1").Exits(1).Says("not ready")
	// Even "true" may outlast the second for which fleet watches it.
	host.Before(t, "docker", `[ "$1" != start ] || { /usr/bin/docker "$@" && /usr/bin/docker wait "$2" >/dev/null; exit; }`)
	u.Fleet("rollout", "web", "--image", "lab/base", "--", "true").Exits(1).Says("ended with exit code 0", "none")
}

func TestCardsAreNeverSeenFreeInAHandOver(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle, host)
	u.OK("rollout", "tf", "--gpu-ids", "0,1")
	host.Before(t, "docker", `[ "$1" != start ] || `+pause)
	noneRuns := func() {
		equal(t, "running", running(t, host), "")
		equal(t, "with and without Docker", cards(u)+claimed(t, host), "bbbfbbbf")
	}

	rollout := u.Start("rollout", "tf", "--gpu-ids", "1,2", "--ready", "false", "--ready-timeout", "1")
	whilePaused(t, host, noneRuns) // before the new one's start
	whilePaused(t, host, noneRuns) // before the old one's
	rollout.Wait().Exits(1)
	equal(t, "afterwards", cards(u)+claimed(t, host), "bbffbbff")

	rollout = u.Start("rollout", "tf", "--gpu-ids", "1,2")
	whilePaused(t, host, noneRuns)
	rollout.Wait().Exits(0)
	equal(t, "after a success", cards(u)+claimed(t, host), "fbbffbbf")
}

func TestTheHostSettlesWithoutTheClient(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle+"gpus = 1", host)
	u.OK("rollout", "tf")
	before := running(t, host)
	host.Before(t, "docker", `[ "$1" != start ] || `+pause)
	settled := func() bool {
		return host.Run(t, "root", "flock -n /var/tmp/fleet/rollouts/tf echo free || :") == "free"
	}

	rollout := u.Start("rollout", "tf", "--ready", "false", "--ready-timeout", "1")
	whilePaused(t, host, func() { rollout.Signal(os.Kill).Wait() })
	whilePaused(t, host, func() {})
	user.Eventually(t, "the end of the swap", settled)
	equal(t, "running", running(t, host), before)

	rollout = u.Start("rollout", "tf", "-e", "WHICH=second")
	whilePaused(t, host, func() { rollout.Signal(os.Kill).Wait() })
	user.Eventually(t, "the end of the swap", settled)
	equal(t, "running", host.Run(t, "root", "docker exec tf sh -c 'echo $WHICH'"), "second")
	equal(t, "the claim", claimed(t, host), "bfff")
}

func TestALostConnectionMeansUnknown(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle+"gpus = 1", host)
	rollout := u.Start("rollout", "tf", "--ready", "test -e /go", "--json").Await(": ready")
	host.Cut(t)
	host.Run(t, "root", "docker exec tf touch /go")
	result := rollout.Wait()
	host.Mend(t)
	equal(t, "the outcome", outcome(result.Exits(3)), "[unreachable:unknown]")
	equal(t, "the claim", claimed(t, host), "bfff")
}

func TestAContainerThatRemovesItselfComesBackToo(t *testing.T) {
	host := borrow(t, 1)[0]
	host.Run(t, "alice", `docker network create one && docker network create two && docker tag lab/cuda bench:1 &&
		docker run -d --rm --init --name tf --gpus device=2 -e 'A=é "b"' --network one --network-alias head -p 127.0.0.1:8003:80 bench:1 sleep 1d &&
		docker network connect two tf && docker tag lab/base bench:1`)
	const settings = `{{.Image}} {{.Config.Env}} {{.Config.Cmd}} {{json .HostConfig}} {{len .NetworkSettings.Networks}} {{index .NetworkSettings.Networks.one.Aliases 0}} {{.State.Running}}`
	before := inspect(t, host, settings)
	u := newProject(t, "alice", idleOnline+"gpus = 'all'\ndocker_args = ['--rm']", host)
	u.Fleet("rollout", "tf").Exits(1).Says("--adopt")

	for range 2 {
		u.Fleet("rollout", "tf", "--adopt", "--ready", "false", "--ready-timeout", "1").Exits(1).Says("a fresh container", "the old tf runs")
		equal(t, "the settings", inspect(t, host, settings), before)
		equal(t, "the claim", claimed(t, host), "ffbf")
	}

	u.OK("rollout", "tf", "--adopt")
	job := inspect(t, host, `{{index .Config.Labels "fleet.job"}}`)
	u.Fleet("rollout", "tf", "--ready", "false", "--", "false").Exits(1).Says("a fresh container")
	equal(t, "the job", hostsOf(u.OK("ps", "--json"))[0].Jobs, "[{"+job+" tf running}]")
	u.OK("stop", "tf")
	equal(t, "the claim after stop", claimed(t, host), "ffff")
}

func TestTwoRolloutsOfOneNameLoseNoContainer(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle, host)
	for _, gpus := range []string{"--no-gpu", "--gpus=all", "--gpus=1"} {
		both := []*user.Process{u.Start("rollout", "tf", gpus), u.Start("rollout", "tf", gpus)}
		first, second := both[0].Wait(), both[1].Wait()
		if first.Code != 0 && second.Code != 0 {
			t.Errorf("neither went through:\n%s\n%s", first, second)
		}
		equal(t, "running", host.Run(t, "root", "docker ps --format {{.Names}}"), "tf")
	}

	first := u.Start("rollout", "tf", "--ready", "test -e /go").Await(": ready")
	u.Fleet("rollout", "tf").Exits(1).Says("another rollout of that name is under way")
	host.Run(t, "root", "docker exec tf touch /go")
	first.Wait().Exits(0)
}

func TestStoppingTheNewContainerBringsNoOldOneBack(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle+"gpus = 1", host)
	u.OK("rollout", "tf")
	rollout := u.Start("rollout", "tf", "--ready", "false", "--ready-timeout", "1h").Await(": ready")
	u.OK("stop", "tf")
	equal(t, "after stop", running(t, host)+claimed(t, host), "ffff")
	rollout.Wait().Exits(1).Says("stopped before it was ready")
}
