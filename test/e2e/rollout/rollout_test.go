//go:build linux

package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestARolloutIsAJobLikeAnyOther(t *testing.T) {
	hosts := borrow(t, 2)
	u := newProject(t, "alice", idle+"gpus = 2", hosts...)
	u.OK("rollout", "tf", "--dry-run").Says("would roll out tf with 4 GPUs on 2 hosts")
	equal(t, "after a dry run", hosts[0].Run(t, "root", "docker ps -aq"), "")

	u.OK("rollout", "tf", "--", "sh", "-c", `echo "$FLEET_RANK of $FLEET_HOSTS under $FLEET_HEAD"; exec sleep 1d`).Says("median", "p95")
	user.Eventually(t, "both have printed", func() bool { return strings.Count(u.OK("logs", "tf").Stdout, " under ") >= 2 })
	u.OK("logs", "tf").Says("0 of "+names(hosts)+" under "+hosts[0].Name, "1 of "+names(hosts)+" under "+hosts[0].Name)
	equal(t, "its cards", hosts[1].ContainerGPUs(t, "tf"), "[0 1]")
	equal(t, "the claim", claimed(t, hosts[0]), "bbff")

	u.OK("rollout", "tf", "--gpu-ids", "1,2")
	equal(t, "the claim after a move", claimed(t, hosts[0]), "fbbf")
	jobs := hostsOf(u.OK("ps", "--json"))[0].Jobs
	equal(t, "the jobs", []string{jobs[0].Name, jobs[0].State, jobs[1].State}, "[tf running stopped]")

	u.OK("on", hosts[0].Name, "stop", "tf")
	equal(t, "--stop", outcome(u.OK("rollout", "tf", "--stop", "--json")), "[skipped:none ok:none]")
	equal(t, "the cards", cards(u)+claimed(t, hosts[1]), "ffffffff")
	u.OK("clean")
	equal(t, "after clean", hosts[1].Run(t, "root", "docker ps -aq; ls -A /var/tmp/fleet/claims"), "")
}

func TestKeysAndFlagsReachTheContainerAndSecretsNoCommandLine(t *testing.T) {
	host := borrow(t, 1)[0]
	host.Before(t, "docker", `[ "$(id -u)" = 0 ] || echo "$@" >>/tmp/docker-lines`)
	u := newProject(t, "alice", idleOnline+`volumes = ["/etc:/data:ro", "cache:/cache"]
env = { A = "it's $(a) \"b\" ", N = 3, PATH = "/bin", OVER = "file" }
ports = ["127.0.0.1:8001:80"]
shm_size = "128m"
ulimits = ["nofile=512:1024"]
user = "nobody"
docker_args = ["--hostname", "worker", "-w/tmp"]`, host)
	u.Env = []string{"TOKEN=s3cret-one", "KEY=s3cret\ntwo"}
	u.OK("rollout", "tf", "-e", "TOKEN", "-e", "KEY", "-e", "OVER=flag", "--volume", "~/.ssh:/data", "-p", "127.0.0.1:8002:80", "--init=false")

	equal(t, "inside", host.Run(t, "root", `docker exec tf sh -c 'echo "$A|$N|$PATH|$OVER|$TOKEN|$KEY|$NVIDIA_VISIBLE_DEVICES|$(whoami)@$(hostname):$PWD|$(ulimit -Hn)"'`),
		"it's $(a) \"b\" |3|/bin|flag|s3cret-one|s3cret\ntwo|void|nobody@worker:/tmp|1024")
	equal(t, "outside", inspect(t, host, `{{.HostConfig.ShmSize}} {{.HostConfig.PortBindings}} {{.HostConfig.Init}}`), "134217728 map[80/tcp:[{127.0.0.1 8002}]] <nil>")
	equal(t, "mounts", host.Run(t, "root", `docker inspect -f '{{join .HostConfig.Binds "\n"}}' tf | sort`), "/home/alice/.ssh:/data\ncache:/cache")
	equal(t, "command lines", host.Run(t, "root", `grep -c '^create' /tmp/docker-lines; grep -s s3cre[t] /tmp/docker-lines /proc/[0-9]*/cmdline; rm /tmp/docker-lines`), "1")
}

func TestWhatIsRefusedStopsNothing(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle+"gpus = 1", host)
	u.OK("rollout", "tf")
	before := inspect(t, host, "{{.ID}} {{.State.StartedAt}} {{.State.Running}}")
	host.StartProcess(t, "bob", 3, "python", 8000)

	u.Fleet("rollout", "tf", "--gpus", "all").Exits(1).Says("card 3 is busy", "of bob", "--share", "the old tf runs on "+host.Name)
	u.Fleet("rollout", "tf", "--gpus", "5").Exits(1).Says("too few cards")
	u.Fleet("rollout", "tf", "--volume", "/no/such:/data").Exits(1).Says("there is no /no/such to mount")
	u.Fleet("rollout", "tf", "--volume", "/root/no-such:/data").Exits(1).Says("/root/no-such")
	u.Fleet("rollout", "tf", "--docker-arg=--no-such=1").Exits(1).Says("unknown flag")
	u.Fleet("rollout", "tf", "--docker-arg=--gpus=all").Exits(2).Says("so that they are claimed")
	u.Fleet("rollout", "tf", "--image", "lab/none", "--pull", "never").Exits(1).Says("there is no image lab/none")
	bob := newProject(t, "bob", idle, host)
	bob.Fleet("rollout", "tf", "--adopt").Exits(1).Says("is alice's")
	bob.Fleet("rollout", "tf", "--stop", "--adopt").Exits(1).Says("is alice's")
	host.Run(t, "root", "[ ! -e /no ] && [ ! -e /root/no-such ]")
	equal(t, "the old one", inspect(t, host, "{{.ID}} {{.State.StartedAt}} {{.State.Running}}"), before)
	equal(t, "containers", host.Run(t, "root", "docker ps -aq | wc -l"), "1")

	host.Run(t, "bob", "docker run -d --name web -v /home/bob:/work lab/base sleep 1d")
	u.Fleet("rollout", "web", "--image", "lab/base", "--adopt").Exits(1).Says("looks like bob's")

	u.OK("rollout", "tf", "--gpus", "all", "--share")
	equal(t, "shared", host.ContainerGPUs(t, "tf"), "[0 1 2 3]")
}

func TestHostsMustHaveTheSameImage(t *testing.T) {
	hosts := borrow(t, 2)
	for _, host := range hosts {
		build(t, host, "bench:1", "lab/base", 1)
	}
	u := newProject(t, "alice", idle, hosts...)
	u.Fleet("rollout", "tf", "--image", "bench:1").Exits(1).Says("not the same image", "--ship --from "+hosts[0].Name)
	equal(t, "started", running(t, hosts[0])+running(t, hosts[1]), "")

	u.OK("rollout", "tf", "--image", "bench:1", "--ship", "--from", hosts[0].Name).Says("takes the name bench:1 from the host's image")
	equal(t, "the image", inspect(t, hosts[1], "{{.Image}}"), imageID(t, hosts[0], "bench:1"))

	cold := u.OK("on", hosts[1].Name, "rollout", "tf", "--image", "bench:1", "--from", hosts[0].Name, "--cold", "--json")
	equal(t, "a cold run", outcome(cold), "[ok:new]")
	if hostsOf(cold)[0].BytesSent == 0 {
		t.Error("the host was not sent its image again")
	}
}

func TestWavesGoInOrderAndEndEarly(t *testing.T) {
	hosts := borrow(t, 3)
	u := newProject(t, "alice", idle, hosts...)
	steps := u.OK("rollout", "tf", "--batch", "34%").Stderr
	if !strings.Contains(steps, hosts[1].Name+": ready\n"+hosts[2].Name+": claim") {
		t.Errorf("the third wave did not follow the second:\n%s", steps)
	}
	// The second host's container ends, since a short --ready-timeout could fail the others too.
	const isSound = `[ "$FLEET_RANK" != 1 ]`
	failing := func(allowed string) []string {
		return outcome(u.Fleet("rollout", "tf", "--json", "--batch", "1", "--max-failures", allowed, "--ready", isSound,
			"--", "sh", "-c", isSound+" && exec sleep 1d").Exits(1))
	}
	equal(t, "with a limit", failing("0"), "[ok:new failed:old skipped:old]")
	equal(t, "with one allowed", failing("1"), "[ok:new failed:old ok:new]")
}

func TestManyRolloutsInARow(t *testing.T) {
	host := borrow(t, 1)[0]
	u := newProject(t, "alice", idle+"gpus = 'all'\ndocker_args = ['--rm']", host)
	seen := map[string]bool{}
	count := lab.Size(4, 20)
	for range count {
		seen[hostsOf(u.OK("rollout", "tf", "--json"))[0].Jobs[0].ID] = true
	}
	equal(t, "jobs", len(seen), fmt.Sprint(count))
	user.Eventually(t, "one container", func() bool { return host.Run(t, "root", "docker ps -a --format '{{.Names}}'") == "tf" })
}

func TestASlowStartIsNamedAsTheStraggler(t *testing.T) {
	hosts := borrow(t, 3)
	const planted = 8.0
	hosts[1].Before(t, "docker", fmt.Sprint(`[ "$1" != start ] || sleep `, planted))
	u := newProject(t, "alice", idle, hosts...)
	saved := u.OK("rollout", "tf", "--json")
	if slow := hostsOf(saved)[1]; *slow.Seconds.Start < planted || !strings.Contains(fmt.Sprint(slow.Straggler), "start") {
		t.Errorf("the delay does not show: %s", saved)
	}
	u.Write("before.json", saved.Stdout)
	screen := u.OnTerminal("rollout", "tf", "--compare", "before.json").Wait().Exits(0)
	screen.Says("straggler: "+hosts[1].Name, "s in start", "▓▓▓▓▓▓", "before", "change")
	t.Log(screen.Stdout[max(strings.LastIndex(screen.Stdout, "HOST"), 0):])
}

func TestColdRunsPullEachTimeAndKeepTheCards(t *testing.T) {
	host := borrow(t, 1)[0]
	registry := host.StartRegistry(t, lab.RegistryOptions{})
	image := registry.Address + "/bench:1"
	build(t, host, image, "lab/base", 100)
	host.Run(t, "root", "docker push "+image)
	downloads := func() int { return strings.Count(registry.Log(t), `"GET /v2/bench/blobs/`) }
	u := newProject(t, "alice", idle+"gpus = 'all'", host)
	u.OK("rollout", "tf", "--image", image)

	host.Before(t, "docker", `[ "$2" != pull ] || docker image inspect "$3" >/dev/null 2>&1 || `+pause)
	rollout := u.Start("rollout", "tf", "--image", image, "--repeat", "2", "--cold", "--csv")
	for range 2 {
		whilePaused(t, host, func() { equal(t, "with no container", running(t, host)+cards(u), "bbbb") })
	}
	rows := strings.Split(strings.TrimSpace(rollout.Wait().Exits(0).Omits("warning").Stdout), "\n")
	equal(t, "the header", rows[0], "name,image,image_id,host,run,status,image_seconds,stop_seconds,start_seconds,ready_seconds,total_seconds")
	equal(t, "the last row", strings.Split(rows[len(rows)-1], ",")[3:6], "["+host.Name+" 2 ok]")
	equal(t, "rows, and a config and a layer a run", []int{len(rows), downloads()}, "[3 4]")

	equal(t, "samples", len(hostsOf(u.OK("rollout", "tf", "--repeat", "3", "--json"))[0].Samples), "3")
	equal(t, "containers left", host.Run(t, "root", "docker ps -aq | wc -l"), "2")
}
