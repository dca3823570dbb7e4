package main

import (
	"fmt"
	"os/exec"

	"github.com/fleet/fleet/test/lab"
)

func init() {
	register("run", 1, measureRun)
	register("slow-driver", 2, measureSlowDriver)
}

// tellsCard does no more than true, and shows that it has run on a card.
const tellsCard = "echo on card $CUDA_VISIBLE_DEVICES"

var ranOnACard = expectCount("on card 0\n", 1)

// runOf is a contender that runs tellsCard in a project.
func (p project) runOf(name string, host *lab.Host) contender {
	return contender{name: name, check: ranOnACard, command: func() *exec.Cmd { return p.fleet([]*lab.Host{host}, "run", "--", tellsCard) }}
}

func plainSSH(host *lab.Host) contender {
	return contender{name: "`ssh host true`", check: func(string) error { return nil }, command: func() *exec.Cmd {
		return command("ssh", host.Name, "true")
	}}
}

// srunOn returns srun by a new login, and through a ControlMaster.
func (b *bench) srunOn(loginNode *lab.Host) []contender {
	socket := b.folder() + "/master"
	b.must(command("ssh", "-fNM", "-S", socket, loginNode.Name).Run())
	b.atEnd(command("ssh", "-S", socket, "-O", "exit", loginNode.Name).Run)
	by := func(name, socket string) contender {
		return contender{name: name, check: ranOnACard, command: func() *exec.Cmd {
			return command("ssh", "-S", socket, loginNode.Name, "srun --gres=gpu:1 sh -c '"+tellsCard+"'")
		}}
	}
	return []contender{by("`ssh srun`", "none"), by("`ssh srun`, through a ControlMaster", socket)}
}

// farCluster starts a cluster of one node, whose login node is a round trip away.
func (b *bench) farCluster(cards int) *lab.Cluster {
	spec := lab.ClusterSpec{Nodes: 1, GPUs: cards, Config: []string{eagerSlurm}}
	hosts := b.bootEach(spec.Hosts())
	for _, host := range hosts { // all behind one link, so that they stay near each other
		host.SetRoundTrip(b, roundTrip)
	}
	return lab.NewCluster(b, spec, hosts)
}

func measureRun(b *bench) {
	host := b.boot(1, lab.HostSpec{GPUs: 8}, roundTrip)[0]
	small := b.project()
	small.writeModules(20)
	large := b.projectOf(login, "large")
	large.writeModules(2000)

	first := small.runOf("fleet, the very first time", host)
	first.skipsWarmUp, first.runs = true, 1
	b.race("the first start on a host, 40 ms", 1, first)

	edits := 0
	edited := large.runOf("fleet, kept, with one of 2,000 files changed", host)
	run := edited.command
	edited.command = func() *exec.Cmd {
		edits++
		large.write("data/part0/package0/module0.py", fmt.Append(nil, "edit ", edits))
		return run()
	}
	availability := contender{name: "`availability`, kept", check: expectCount(" 0-7 ", 1), command: func() *exec.Cmd {
		return fleetOn([]string{host.Name}, "availability")
	}}
	contenders := []contender{
		plainSSH(host), small.runOf("fleet, cold", host), b.kept(small.runOf("fleet, kept", host)), b.kept(edited),
		b.kept(large.runOf("fleet, kept, with 2,000 files unchanged", host)), b.kept(availability),
	}
	if !b.noPeers {
		contenders = append(contenders, b.srunOn(b.farCluster(8).Login)...)
	}
	const work = "a job that does nothing, 40 ms"
	times := b.race(work, 9, contenders...)
	b.atMost("`run`, cold", times[1], times[0], 1.3)
	b.atMost("`run`, kept", times[2], times[0], 0.45)
	b.atMost("`run`, kept, one of 2,000 files changed", times[3], times[0], 0.6)
	b.atMost("`availability` of one host, kept", times[5], times[0], 0.3)
}

// measureSlowDriver is for a host without persistence mode, where every call of nvidia-smi loads the driver.
func measureSlowDriver(b *bench) {
	host := b.boot(1, lab.HostSpec{GPUs: 8}, roundTrip)[0]
	host.Before(b, "nvidia-smi", "echo >>/tmp/calls; sleep 1")
	p := b.project()
	p.writeModules(20)
	var counts []string
	counted := func(c contender) contender {
		check := c.check
		c.check = func(stdout string) error {
			counts = append(counts, host.Run(b, login, "wc -l </tmp/calls && rm /tmp/calls"))
			return check(stdout)
		}
		return c
	}
	const work = "with an `nvidia-smi` that takes 1 s, 40 ms"
	run := b.race(work, 3, b.kept(counted(p.runOf("`run`, kept", host))))[0]
	b.target(work+": `run`", fmt.Sprintf("%s, and %s calls", brief(run.median()), counts[len(counts)-1]), "", true)

	sweep := b.race(work, 1, b.kept(counted(p.sweep("96 one-second tasks on 8 cards", host, oneSecond, sweepTasks))))[0]
	measured := fmt.Sprintf("%s: cards in use %.1f %%, and %s calls", brief(sweep.median()), inUse(sweep), counts[len(counts)-1])
	b.target("the same: 96 one-second tasks", measured, "", true)
}
