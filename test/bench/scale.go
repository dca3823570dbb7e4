package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/test/lab"
)

func init() {
	register("many", 80, measureMany)
	register("crowd", 90, measureCrowd)
}

// A scene is availability on so many hosts, of which some may be dead.
type scene struct {
	name       string
	live, dead int
	wrapper    []string // starts fleet
	args       []string
}

var underFileLimit = []string{"prlimit", "--nofile=256"}

// contender checks that every live host is shown with the cards that are free on it.
func (s scene) contender(free string) contender {
	line := slices.Concat(s.wrapper, []string{"fleet"}, s.args)
	c := contender{name: s.name, command: func() *exec.Cmd { return command(line[0], line[1:]...) }}
	c.check = func(stdout string) error {
		return errors.Join(expectCount(free, s.live)(stdout), expectCount("unknown", 0)(stdout))
	}
	// A run of seconds gains nothing from a warm-up, and one that only has to work needs no median.
	c.skipsWarmUp = s.live > 100
	if s.dead > 0 || s.wrapper != nil {
		c.runs = 1
	}
	if s.dead > 0 {
		c.exitCode = 3
	}
	return c
}

// scales is the target that a host of many takes about as long as one of a tenth as many.
func (b *bench) scales(work string, count int, all, tenth timing) {
	ratio := all.over(tenth) / 10
	each := func(t timing, count int) float64 { return t.median().Seconds() * 1000 / float64(count) }
	measured := fmt.Sprintf("%s: %.1f ms a host; at %d, %.1f ms: %.2f x", brief(all.median()), each(all, count), count/10,
		each(tenth, count/10), ratio)
	b.target(work, measured, "at most 1.3 x", ratio <= 1.3)
}

func measureMany(b *bench) {
	const work, count = "`availability`, 200 sshd hosts", 200
	hosts := names(b.boot(count, lab.HostSpec{GPUs: 8}, 0))
	on := func(name string, count int, wrapper ...string) contender {
		args := []string{"on", strings.Join(hosts[:count], ","), "availability"}
		return scene{name: name, live: count, wrapper: wrapper, args: args}.contender(" 0-7 ")
	}
	times := b.race(work, 3, on("200 hosts", count), on("20 hosts", count/10), on("under `ulimit -n 256`", count, underFileLimit...))
	b.scales(work, count, times[0], times[1])
	b.worksWithFewFiles(times[2])
}

// worksWithFewFiles cannot be missed here, since a failed check has ended the row.
func (b *bench) worksWithFewFiles(t timing) {
	b.target("", brief(t.median())+" under `ulimit -n 256`", "works", true)
}

func measureCrowd(b *bench) {
	crowd := lab.StartCrowd(b, b.busyHosts(1, 0)[0], 10_000)
	b.atEnd(crowd.Close)
	on := func(s scene) contender {
		s.args = []string{"-F", crowd.SSHConfig, "on", crowd.First(s.live + s.dead), "availability"}
		c := s.contender(freeOfBusy)
		start := c.command
		c.command = func() *exec.Cmd {
			crowd.Silence(func(number int) bool { return s.dead > 0 && number%10 == 0 })
			return start()
		}
		return c
	}
	const work, count = "`availability`, 10,000 in-process hosts", 10_000
	times := b.race(work, 3,
		on(scene{name: "all", live: count}),
		on(scene{name: "1,000", live: count / 10}),
		on(scene{name: "1,000 under `ulimit -n 256`", live: count / 10, wrapper: underFileLimit}),
		on(scene{name: "1,000, every tenth dead", live: count/10 - count/100, dead: count / 100}),
	)
	b.scales(work, count, times[0], times[1])
	peak := b.folder() + "/peak"
	b.once(on(scene{name: "fleet", live: count, wrapper: []string{"time", "--format=%M", "--output=" + peak}}))
	megabytes := b.readNumber(peak) * 1024 / 1e6
	b.target("", fmt.Sprintf("%d MB at its peak", megabytes), "under 400 MB", megabytes < 400)
	b.worksWithFewFiles(times[2])
	added := (times[3].median() - times[1].median()).Seconds() / hosts.DefaultTimeout.Seconds()
	b.target("", fmt.Sprintf("%s for 1,000 with 10 %% dead: %.2f time-outs more", brief(times[3].median()), added),
		"one, to the nearest whole", added < 1.5)
}

func (b *bench) readNumber(file string) int {
	text, err := os.ReadFile(file)
	b.must(err)
	number, err := strconv.Atoi(strings.TrimSpace(string(text)))
	b.must(err)
	return number
}
