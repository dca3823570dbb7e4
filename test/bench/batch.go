package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fleet/fleet/test/lab"
)

func init() {
	register("batch", 60, measureBatch)
	register("empty-tasks", 61, measureEmptyTasks)
}

const (
	sweepCards, sweepTasks = 8, 96
	// oneSecond fails if another task has the card.
	oneSecond = `flock -n /tmp/card-$CUDA_VISIBLE_DEVICES sleep 1 && echo did`
)

// inUse returns the part of a sweep's whole time in which the cards had a task, in per cent.
func inUse(t timing) float64 { return 100 * sweepTasks / sweepCards / t.median().Seconds() }

// sweep is a contender that runs a new batch of tasks that print "did" and their number.
func (p project) sweep(name string, host *lab.Host, task string, tasks int) contender {
	p.write("sweep.toml", fmt.Appendf(nil, "command = '%s {n}'\n[matrix]\nn = %s\n", task, numberList(tasks)))
	return contender{name: name, skipsWarmUp: true, command: func() *exec.Cmd {
		host.Run(p, login, "rm -rf .fleet/*/v1/projects/*/*/batches .fleet/*/v1/projects/*/*/outputs/batch-*")
		p.must(os.RemoveAll(filepath.Join(p.dir, "results")))
		return p.fleet([]*lab.Host{host}, "batch", "sweep.toml")
	}, check: func(string) error {
		logs, err := p.in(command("sh", "-c", "cat results/sweep/*/fleet.log")).Output()
		return errors.Join(err, expectCount("did ", tasks)(string(logs)))
	}}
}

// warm has the project run once, as it has before most sweeps.
func (p project) warm(host *lab.Host) {
	p.succeed(p.fleet([]*lab.Host{host}, "run", "--no-gpu", "--", "true"))
}

func measureBatch(b *bench) {
	const work = "96 one-second tasks on 8 cards, 40 ms"
	host := b.boot(1, lab.HostSpec{GPUs: sweepCards}, roundTrip)[0]
	small := b.project()
	small.writeModules(20)
	large := b.projectOf(login, "large")
	large.writeModules(5000)
	small.warm(host)
	large.warm(host)

	peer := func(name string, cmd func() *exec.Cmd) contender {
		return contender{name: name, skipsWarmUp: true, runs: 1, check: expectCount("did", sweepTasks), command: cmd}
	}
	loops := fmt.Sprintf("for CUDA_VISIBLE_DEVICES in $(seq %d); do for n in $(seq %d); do %s; done & done; wait",
		sweepCards, sweepTasks/sweepCards, oneSecond)
	contenders := []contender{
		b.kept(small.sweep("fleet, kept", host, oneSecond, sweepTasks)),
		b.kept(large.sweep("fleet, kept, in a project of 5,000 files", host, oneSecond, sweepTasks)),
		small.sweep("fleet, cold", host, oneSecond, sweepTasks),
		peer("the floor, a loop a card", func() *exec.Cmd { return floorOn([]string{host.Name}, loops) }),
	}
	if !b.noPeers {
		loginNode := b.farCluster(sweepCards).Login
		array := fmt.Sprintf("sbatch --wait --quiet --gres=gpu:1 --array=1-%d --output=did-%%a --wrap='%s' && cat did-*", sweepTasks, oneSecond)
		contenders = append(contenders,
			peer("GNU parallel, with `--controlmaster`", func() *exec.Cmd {
				return command("sh", "-c", fmt.Sprintf("seq %d | parallel --will-cite -M -S %d/%s 'CUDA_VISIBLE_DEVICES={%%}; %s'",
					sweepTasks, sweepCards, host.Name, oneSecond))
			}),
			peer("a Slurm array, with `ssh sbatch --wait`", func() *exec.Cmd { return command("ssh", loginNode.Name, array) }))
	}
	times := b.race(work, 3, contenders...)
	for i, t := range times {
		target, isMet := "", true
		if wanted := []float64{92, 88}; i < len(wanted) {
			target, isMet = fmt.Sprintf("at least %.0f %%", wanted[i]), inUse(t) >= wanted[i]
		}
		b.target(work+": "+t.name, fmt.Sprintf("%s: cards in use %.1f %%", brief(t.median()), inUse(t)), target, isMet)
	}
}

func measureEmptyTasks(b *bench) {
	const work, tasks = "200 tasks that do nothing on 8 cards, 40 ms", 200
	hosts := b.boot(2, lab.HostSpec{GPUs: sweepCards}, roundTrip)
	p := b.project()
	p.writeModules(20)
	p.warm(hosts[0])
	released := p.sweep("the released fleet", hosts[1], "echo did", tasks)
	setScene := released.command
	released.command = func() *exec.Cmd {
		setScene()
		return p.in(command(lab.Released(b), "on", hosts[1].Name, "batch", "sweep.toml"))
	}
	times := b.race(work, 3, p.sweep("fleet", hosts[0], "echo did", tasks), released)
	b.fasterBy(work, times[0], times[1], 4)
}
