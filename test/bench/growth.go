package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("growth", 97, measureGrowth) }

const (
	growthFactor = 10 // how many times the usual size the larger scene has
	mostGrowth   = 13 // what is linear, with room for noise
)

func measureGrowth(b *bench) {
	b.grows("`ps` of ended jobs: 100 and 1,000", 100, b.listEndedJobs)
	b.grows("a first `run`, files: 2,000 and 20,000", 2000, b.runFirstTime)
	b.grows("`batch --detach`, tasks: 1,000 and 10,000", 1000, b.submitTasks)
	b.grows("`batch --status`, tasks: 1,000 and 10,000", 1000, b.listTasks)
	b.grows("`logs`, MB: 20 and 200", 20, b.printLogs)
}

// A cost is what one run has taken, besides its time. The host's CPU time is that of the processes which have ended by then.
type cost struct {
	clientSeconds, hostSeconds, megabytes float64
}

// grows is the target that no cost grows faster than the work. prepare sets the scene for a size, on a host of its own.
func (b *bench) grows(work string, usual int, prepare func(host *lab.Host, size int) contender) {
	hosts := b.boot(2, lab.HostSpec{GPUs: 1}, 0)
	var usualCosts, largeCosts []cost
	small := b.metered(prepare(hosts[0], usual), hosts[0], &usualCosts)
	large := b.metered(prepare(hosts[1], usual*growthFactor), hosts[1], &largeCosts)
	small.name, large.name = "the usual size", "ten times that"
	times := b.race(work, 3, small, large)

	compare := func(what, format string, from, to float64) {
		measured := fmt.Sprintf("%s: "+format+" and "+format+": %.1f x", what, from, to, to/from)
		b.target(work, measured, fmt.Sprintf("at most %d x", mostGrowth), to <= from*mostGrowth)
		work = ""
	}
	from, to := medianCost(usualCosts), medianCost(largeCosts)
	compare("time", "%.2f s", times[0].median().Seconds(), times[1].median().Seconds())
	compare("the client's CPU time", "%.2f s", from.clientSeconds, to.clientSeconds)
	compare("the host's CPU time", "%.2f s", from.hostSeconds, to.hostSeconds)
	compare("the client's peak memory", "%.0f MB", from.megabytes, to.megabytes)
}

// metered returns c, which then adds each of its runs to costs. It keeps no connection, so that one process has the client's whole cost.
func (b *bench) metered(c contender, host *lab.Host, costs *[]cost) contender {
	record := filepath.Join(b.folder(), "cost")
	setScene, check := c.command, c.check
	var hostBefore time.Duration
	c.command = func() *exec.Cmd {
		cmd := setScene()
		cmd.Args = slices.Insert(cmd.Args, slices.Index(cmd.Args, "fleet"), "time", "--quiet", "--format=%U %S %M", "--output="+record)
		cmd.Env = append(cmd.Env, "FLEET_KEEP_CONNECTIONS=0")
		hostBefore = b.cpuTime(host, "root") // sshd and init inherit the times of all that ends
		return cmd
	}
	c.check = func(stdout string) error {
		onHost := b.cpuTime(host, "root") - hostBefore
		text, err := os.ReadFile(record)
		b.must(err)
		var user, system, kibibytes float64
		_, err = fmt.Sscan(string(text), &user, &system, &kibibytes)
		b.must(err)
		*costs = append(*costs, cost{user + system, onHost.Seconds(), kibibytes * 1024 / 1e6})
		return check(stdout)
	}
	return c
}

// medianCost leaves out the first run, which is the untimed one.
func medianCost(costs []cost) cost {
	median := func(of func(cost) float64) float64 {
		var values []float64
		for _, c := range costs[1:] {
			values = append(values, of(c))
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return cost{
		clientSeconds: median(func(c cost) float64 { return c.clientSeconds }),
		hostSeconds:   median(func(c cost) float64 { return c.hostSeconds }),
		megabytes:     median(func(c cost) float64 { return c.megabytes }),
	}
}

// copyOnlyJob gives the folder of a host's one job so many copies, each under an id of its own.
const copyOnlyJob = `cd .fleet/*/v1/jobs && python3 -c '
import os, pathlib, sys
(original,) = os.listdir()
for _ in range(int(sys.argv[1])):
    copy = pathlib.Path(os.urandom(6).hex())
    copy.mkdir()
    for file in pathlib.Path(original).iterdir():
        if file.is_file():
            (copy / file.name).write_bytes(file.read_bytes().replace(original.encode(), copy.name.encode()))
' `

func (b *bench) listEndedJobs(host *lab.Host, jobs int) contender {
	p := b.project()
	p.warm(host)
	host.Run(b, login, fmt.Sprint(copyOnlyJob, jobs-1))
	return contender{check: expectCount(" done ", jobs), command: func() *exec.Cmd { return p.fleet([]*lab.Host{host}, "ps") }}
}

func (b *bench) runFirstTime(host *lab.Host, files int) contender {
	p := b.project()
	p.writeModules(files)
	return contender{check: expectCount(fmt.Sprintf("has %d files\n", files), 1), command: func() *exec.Cmd {
		host.Run(b, login, "rm -rf "+projects)
		cmd := p.fleet([]*lab.Host{host}, "run", "--", `echo has $(find data -type f | wc -l) files`)
		cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+b.folder()) // no file's digest is known
		return cmd
	}}
}

// blockedBatch returns the commands of a batch whose tasks cannot start, since an outsider has the host's card.
func (b *bench) blockedBatch(host *lab.Host, tasks int) (p project, batch func(flag string) *exec.Cmd) {
	host.StartProcess(b, "bob", 0, "python", 4000)
	p = b.project()
	p.write("sweep.toml", fmt.Appendf(nil, "command = 'echo {n}'\n[matrix]\nn = %s\n", numberList(tasks)))
	return p, func(flag string) *exec.Cmd { return p.fleet([]*lab.Host{host}, "batch", "sweep.toml", flag) }
}

func (b *bench) submitTasks(host *lab.Host, tasks int) contender {
	p, batch := b.blockedBatch(host, tasks)
	return contender{command: func() *exec.Cmd { return batch("--detach") }, check: func(string) error {
		status, err := batch("--status").Output()
		b.succeed(batch("--cancel"))
		host.Run(b, login, "rm -rf "+projects)
		b.must(os.RemoveAll(filepath.Join(p.dir, "results")))
		return errors.Join(err, expectPending(tasks)(string(status)))
	}}
}

func (b *bench) listTasks(host *lab.Host, tasks int) contender {
	_, batch := b.blockedBatch(host, tasks)
	b.succeed(batch("--detach"))
	return contender{command: func() *exec.Cmd { return batch("--status") }, check: expectPending(tasks)}
}

func expectPending(tasks int) func(string) error { return expectCount(" pending ", tasks) }

// printLogs has four jobs print the lines, since one job's log is capped.
func (b *bench) printLogs(host *lab.Host, megabytes int) contender {
	const jobs, lineLength = 4, 100
	line, lines := "step "+strings.Repeat("0", lineLength-len("step \n")), megabytes*1_000_000/lineLength
	p := b.project()
	for range jobs {
		b.must(p.fleet([]*lab.Host{host}, "run", "--no-gpu", "--", fmt.Sprintf("yes %s | head -n %d", line, lines/jobs)).Run())
	}
	return contender{check: expectCount(line+"\n", lines), command: func() *exec.Cmd { return p.fleet([]*lab.Host{host}, "logs") }}
}
