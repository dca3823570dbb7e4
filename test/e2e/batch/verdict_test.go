//go:build linux

package batch_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// hasFree checks that availability finds these cards free. A worker has the same classifier.
func hasFree(t *testing.T, u *user.User, what, want string) {
	t.Helper()
	var free []int
	for index, gpu := range user.Decode[document](u.OK("free", "--json")).Hosts[0].GPUs {
		if gpu.State == "free" {
			free = append(free, index)
		}
	}
	equal(t, what, free, want)
}

func TestWhichContainersTakeACard(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, dockerHost)[0]
	alice := newProject(t, "alice", "", host)
	for _, c := range []struct{ options, then, want string }{
		{"--gpus device=1", "", "[0 2 3]"},
		{"--gpus device=" + host.UUID(3), "docker pause held", "[0 1 2]"},
		{"--gpus 2", "", "[2 3]"},
		{"--gpus all", "", "[]"},
		{"--gpus all", "docker kill held", "[0 1 2 3]"},
		{"--gpus device=2 -e NVIDIA_VISIBLE_DEVICES=0 --runtime nvidia", "", "[0 1 3]"},
		{"--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=0,3", "", "[1 2]"},
		{"--runtime nvidia", "", "[]"},
		{"--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=void", "", "[0 1 2 3]"},
		{"--device /dev/nvidia0 --label status=exited --label x=" + strings.Repeat("y", 7000), "", "[0 2 3]"},
		{"--privileged", "", "[0 1 2 3]"},
		{"-v /dev/nvidia2:/dev/nvidia2", "", "[0 1 2]"},
		{"-v /dev:/dev", "", "[]"},
		{"-v /dev:/dev", "docker pause held", "[]"},
		{"-v /dev/shm:/dev/shm", "docker pause held", "[0 1 2 3]"},
	} {
		host.Run(t, "bob", "docker run -d --network none --name held "+c.options+" lab/cuda sleep 3600; "+c.then)
		hasFree(t, alice, c.options[:min(len(c.options), 70)]+" "+c.then, c.want)
		host.Run(t, "bob", "docker unpause held; docker rm -f held")
	}

	host.Run(t, "bob", "docker run -d --network none --name dcgm-exporter --gpus all lab/base sleep 3600")
	pid, _ := strconv.Atoi(host.Run(t, "bob", "docker inspect -f '{{.State.Pid}}' dcgm-exporter"))
	host.AddProcess(t, pid, 2, "python", 300)
	hasFree(t, alice, "a monitor that computes", "[0 1 3]")
	configure(alice, "[probe]\nignore_containers = ['*b?s[a-e]*']\n", host)
	hasFree(t, alice, "ignored by image", "[0 1 3]")
	configure(alice, "[probe]\nignore_containers = ['other']\n", host)
	hasFree(t, alice, "not ignored", "[]")
	hasFree(t, newProject(t, "carol", "", host), "without the right to use Docker", "[0 1 3]")

	configure(alice, "", host)
	host.Run(t, "bob", "docker rm -f dcgm-exporter; docker create --network none --gpus device=3 --name jj -l fleet.version=1 -l fleet.name=jj -l fleet.job=j -l fleet.script=fit lab/base true")
	hasFree(t, alice, "created by fleet", "[0 1 2]")
	host.Run(t, "bob", "docker rm jj; docker run -d --network none --gpus device=0 lab/base sleep 3600")
	host.Before(t, "docker", `[ "$2" != inspect ] || { echo broken >&2; exit 1; }`)
	hasFree(t, alice, "when inspect fails", "[1 2 3]")
}

func TestWhichProcessesAndFaultsTakeACard(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{Minors: []int{3, 2, 1, 0, 7, 6, 5, 4}}, lab.HostSpec{GPUs: 2, NoSMI: true})
	host, alice := hosts[0], newProject(t, "alice", "", hosts[0])
	host.StartProcess(t, "bob", 0, "/opt/conda/bin/python", 300)
	host.StartProcess(t, "carol", 1, "/usr/bin/kwin_wayland", 1500)
	host.SetCard(t, 2, func(c *lab.Card) { c.MemoryUsedMiB = 1025 })
	host.SetCard(t, 3, func(c *lab.Card) { c.MemoryUsedMiB, c.Utilization = 600, 100 })
	host.SetCard(t, 4, func(c *lab.Card) { c.MemoryNA = true })
	host.SetCard(t, 5, func(c *lab.Card) { c.NeedsReset = true })
	host.SetCard(t, 6, func(c *lab.Card) { c.ComputeProhibited = true })
	host.SetCard(t, 7, func(c *lab.Card) { c.MIG = true })
	for fault, want := range map[lab.Fault]string{
		lab.NoFault: "[1 3 4]", lab.BadInfoROM: "[1 3 4]", lab.DriverMismatch: "[]", lab.NotLoaded: "[]",
		lab.HiddenProcesses: "[0 3 4]", lab.OldDriver: "[1 3 4 7]",
	} {
		host.SetFault(t, fault)
		hasFree(t, alice, fmt.Sprint("fault ", fault), want)
	}
	host.SetFault(t, lab.NoFault)
	host.SetCard(t, 3, func(c *lab.Card) { c.Lost = true })
	hasFree(t, alice, "a card off the bus", "[1 4]")

	claim := func(name, text string) {
		host.Run(t, "bob", "umask 0; mkdir -p /var/tmp/fleet/claims; cd /var/tmp/fleet/claims; printf '"+text+"' >"+name+
			"; exec 8<"+name+"; flock 8; setsid sleep 3600 </dev/null >/dev/null 2>&1 &")
	}
	claim("a", `fleet-claim 2\ngpu `+host.UUID(4)+`\n`)
	hasFree(t, alice, "a claim", "[1]")
	claim("b", `fleet-claim 2\n`)
	hasFree(t, alice, "a claim that cannot be read", "[]")
	hasFree(t, newProject(t, "alice", "", hosts[1]), "without nvidia-smi", "[0 1]")
}
