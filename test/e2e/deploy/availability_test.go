//go:build linux

package deploy_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestContainersThatHoldCards(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost) // minors 1 0 3 2
	alice := newProject(t, "alice", host)
	for _, c := range []struct{ options, then, want string }{
		{"--gpus device=1", "", "fbff"},
		{"--gpus device=" + host.UUID(3), "docker pause held", "fffb"},
		{"--gpus 2", "", "bbff"},
		{"--gpus all", "", "bbbb"},
		{"--gpus all", "docker kill held", "ffff"},
		{"--gpus device=2 -e NVIDIA_VISIBLE_DEVICES=0 --runtime nvidia", "", "ffbf"},
		{"--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=0,3", "", "bffb"},
		{"--runtime nvidia", "", "bbbb"},
		{"--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=void", "", "ffff"},
		{"", "", "ffff"},
		{"--device /dev/nvidia0", "", "fbff"},
		{"--privileged", "", "ffff"},
		{"-v /dev/nvidia2:/dev/nvidia2", "", "fffb"},
		{"-v /dev:/dev", "", "bbbb"},
		{"-v /dev:/dev", "docker pause held", "????"},
		{"-v /dev/shm:/dev/shm", "docker pause held", "ffff"},
	} {
		host.Run(t, "bob", "docker run -d --network none --name held "+c.options+" lab/cuda sleep 3600; "+c.then)
		equal(t, c.options+" "+c.then, states(alice), c.want)
		host.Run(t, "bob", "docker unpause held; docker rm -f held")
	}

	host.Run(t, "bob", "docker run -d --name bob_flaky --restart always --gpus device=0 lab/cuda false")
	user.Eventually(t, "it restarts", func() bool { return host.Run(t, "bob", "docker inspect -f '{{.RestartCount}}' bob_flaky") > "2" })
	equal(t, "restarting", ask(alice, "free").Hosts[0].GPUs[0].Holders, "[{container bob_flaky bob}]")

	host.Run(t, "bob", "docker rm -f bob_flaky; docker run -d --name sly lab/base sleep 3600; docker exec sly mknod /dev/nvidia0 c 1 3")
	equal(t, "a node that inspect does not know of", states(alice), "ffff")
	equal(t, "--probe exec", ask(alice, "free", "--probe", "exec").Hosts[0].states(), "fbff")
}

func TestMonitorsHoldOnlyWhatTheyComputeOn(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	alice := newProject(t, "alice", host)
	host.Run(t, "bob", "docker run -d --name dcgm-exporter -v /home/bob:/h --gpus all lab/base sleep 3600")
	equal(t, "a known monitor", states(alice), "ffff")
	pid, _ := strconv.Atoi(host.Run(t, "bob", "docker inspect -f '{{.State.Pid}}' dcgm-exporter"))
	host.AddProcess(t, pid, 2, "python", 300)
	equal(t, "one that computes", states(alice), "ffbf")
	equal(t, "holder", ask(alice, "free").Hosts[0].GPUs[2].Holders, "[{container dcgm-exporter bob}]")
	configure(alice, "[probe]\nignore_containers = []\n", host)
	equal(t, "with none ignored", states(alice), "bbbb")
	configure(alice, "[probe]\nignore_containers = ['*base*']\n", host)
	equal(t, "ignored by image", states(alice), "ffbf")
}

func TestWhenInspectFailsTheNodesDecide(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	host.Run(t, "bob", "docker run -d --gpus device=0 lab/base sleep 3600")
	host.Before(t, "docker", `[ "$2" != inspect ] || { echo broken >&2; exit 1; }`)
	defer host.Run(t, "root", "rm /usr/local/bin/docker")
	equal(t, "cards", states(newProject(t, "alice", host)), "bfff")
}

func TestProcessesAndCardFaults(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{3, 2, 1, 0, 7, 6, 5, 4, 8}})[0]
	alice := newProject(t, "alice", host)
	host.StartProcess(t, "bob", 0, "/opt/conda/bin/python", 300)
	host.StartProcess(t, "carol", 1, "/usr/bin/kwin_wayland", 1500)
	host.SetCard(t, 2, func(c *lab.Card) { c.MemoryUsedMiB = 1025 })
	host.SetCard(t, 3, func(c *lab.Card) { c.MemoryUsedMiB, c.Utilization = 600, 100 })
	host.SetCard(t, 4, func(c *lab.Card) { c.MemoryNA = true })
	host.SetCard(t, 5, func(c *lab.Card) { c.NeedsReset = true })
	host.SetCard(t, 6, func(c *lab.Card) { c.ComputeProhibited = true })
	host.SetCard(t, 7, func(c *lab.Card) { c.MIG = true })
	configure(alice, fmt.Sprintf("[hosts.%s]\nallow_gpus = [0, 1, 2, 3, 4, 5, 6, 7]\n", host.Name), host)

	result := ask(alice, "availability").Hosts[0]
	equal(t, "cards", result.states(), "bfbffxxxx")
	equal(t, "holder", fmt.Sprint(result.GPUs[0].Holders[0].Kind, " ", result.GPUs[0].Holders[0].User), "process bob")
	equal(t, "memory that is not known", result.GPUs[4].MemoryUsedMiB == nil, "true")
	equal(t, "the host's load is known", result.CPUPercent != nil && result.MemoryPercent != nil, "true")
	alice.OK("availability").Says("python (pid", "no process to be seen", "needs a reset", "prohibited", "MIG", "not in allow_gpus",
		"3 of 9 GPUs free, on 1 of 1 host (2 busy, 4 unusable)")

	for fault, want := range map[lab.Fault]string{
		lab.BadInfoROM: "bfbffxxxx", lab.DriverMismatch: "????????x", lab.NotLoaded: "????????x",
		lab.HiddenProcesses: "fbbffxxxx", lab.OldDriver: "bfbffxxfx", /* it predates MIG */
	} {
		host.SetFault(t, fault)
		equal(t, fmt.Sprint("fault ", fault), states(alice), want)
	}
	host.SetFault(t, lab.NoFault)
	host.SetCard(t, 3, func(c *lab.Card) { c.Lost = true })
	equal(t, "a card off the bus", states(alice), "bfb?fxxxx")
}

func TestOneBadHostSpoilsNoOther(t *testing.T) {
	t.Parallel()
	frozen := borrow(t, newHost)
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 2}, lab.HostSpec{})
	hosts[0].SetFault(t, lab.Hang)
	hosts[1].Cut(t)
	frozen.FreezeDocker(t)
	alice := newProject(t, "alice", append(hosts, frozen)...)
	var got []string
	result := alice.Fleet("availability", "--json").Exits(3)
	for _, host := range user.Decode[document](result).Hosts {
		got = append(got, host.Status+":"+host.states())
	}
	equal(t, "hosts", got, "[ok:?? unreachable: ok:ff ok: ok:????]")
	result.Says("nvidia-smi does not answer", "Docker does not answer")
}

func TestTwoCasesGoOnWithAWarning(t *testing.T) {
	t.Parallel()
	spec := newHost
	spec.NoSMI = true
	blind, host := borrow(t, spec), borrow(t, newHost)
	blind.Run(t, "bob", "docker run -d --device /dev/nvidia0 lab/base sleep 3600")
	alice := newProject(t, "alice", blind, host)
	alice.OK("deploy", "train", "--script", "fit", "-n", "1").Says("no nvidia-smi")
	equal(t, "without nvidia-smi", states(alice), "bbff")
	equal(t, "the job's cards", blind.ContainerGPUs(t, "alice_train_fit_0"), "[0]")

	carol := newProject(t, "carol", host)
	seen := ask(carol, "availability")
	equal(t, "without Docker", fmt.Sprint(seen.Hosts[0].states(), seen.Hosts[0].GPUs[0].Holders), "bfff[{claim alice_train_fit_0 alice}]")
	equal(t, "warned", strings.Contains(fmt.Sprint(seen.Warnings), "may not use Docker"), "true")
	carol.Fleet("deploy", "train", "--script", "fit").Exits(1).Says("may not use Docker", "docker group")
}

func TestLocalNeedsNoSSH(t *testing.T) {
	t.Parallel()
	host := borrow(t, newHost)
	out := host.Run(t, "alice", `rm -rf p; mkdir -p p/docker p/scripts; cd p
		printf '`+plainService+`' >docker/compose.yaml; echo 'FROM lab/cuda' >docker/Dockerfile; printf "`+idleScript+`" >scripts/fit.py
		set -e; fleet=`+lab.Fleet(t)+`
		$fleet deploy train --script fit -n 2; until docker logs alice_train_fit_1 | grep -q up; do sleep 0.1; done
		$fleet on local availability; $fleet logs; $fleet kill train; $fleet fetch; $fleet clean; $fleet free`)
	for _, text := range []string{"2 of 4 GPUs free", "local alice_train_fit_1 | up", "2 logs", "removed 2 ended jobs", "4 of 4 GPUs free"} {
		if !strings.Contains(out, text) {
			t.Errorf("%q is not in:\n%s", text, out)
		}
	}
}
