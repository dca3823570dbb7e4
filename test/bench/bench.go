package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/test/lab"
)

const (
	login     = "alice"
	roundTrip = 40 * time.Millisecond // of the rows that have one
	// enough ends a contender's runs, unless -runs is given, so that all rows take minutes.
	enough = 8 * time.Second
)

type options struct {
	runs    int
	noPeers bool
}

// A bench is what a row works with. A failure ends the row.
type bench struct {
	lab.T
	options
	*report
	cleanups []func() error
}

func (b *bench) must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

// atEnd has cleanup run when the row ends.
func (b *bench) atEnd(cleanup func() error) { b.cleanups = append(b.cleanups, cleanup) }

func (b *bench) tidy() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		b.must(cleanup())
	}
}

// boot starts count hosts of one kind at a round trip from the client, until the row ends.
func (b *bench) boot(count int, spec lab.HostSpec, roundTrip time.Duration) []*lab.Host {
	hosts := b.bootEach(slices.Repeat([]lab.HostSpec{spec}, count))
	for _, host := range hosts {
		if roundTrip > 0 {
			host.SetRoundTrip(b, roundTrip)
			b.checkDistance(host, roundTrip)
		}
	}
	return hosts
}

func (b *bench) bootEach(specs []lab.HostSpec) []*lab.Host {
	hosts, err := lab.Boot(specs...)
	b.must(err)
	for _, host := range hosts {
		b.atEnd(host.Close)
	}
	return hosts
}

func (b *bench) checkDistance(host *lab.Host, roundTrip time.Duration) {
	began := time.Now()
	conn, err := net.Dial("tcp", host.Addr+":22")
	b.must(err)
	defer conn.Close()
	if took := time.Since(began); took < roundTrip {
		b.Fatalf("%s answers in %s, though it should be %s away", host.Name, took, roundTrip)
	}
}

// folder makes an empty folder of the login's on the client, until the row ends.
func (b *bench) folder() string { return b.folderOf(login) }

func (b *bench) folderOf(owner string) string {
	made, err := lab.Command(owner, "mktemp", "-d").Output()
	b.must(err)
	dir := strings.TrimSpace(string(made))
	b.atEnd(func() error { return os.RemoveAll(dir) })
	return dir
}

// command runs a program on the client, as the login. fleet and floor are on its PATH.
func command(program string, args ...string) *exec.Cmd { return lab.Command(login, program, args...) }

func fleetOn(hosts []string, args ...string) *exec.Cmd {
	return command("fleet", append([]string{"on", strings.Join(hosts, ",")}, args...)...)
}

func floorOn(hosts []string, script string) *exec.Cmd {
	return command("floor", append([]string{script}, hosts...)...)
}

func names(hosts []*lab.Host) (names []string) {
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}

// A contender is one way to do a row's work.
type contender struct {
	name string
	// command sets the scene and returns the process, which alone is timed.
	command func() *exec.Cmd
	// check fails unless the work was done.
	check       func(stdout string) error
	exitCode    int
	runs        int  // if fewer than the race's, for one that is slow
	skipsWarmUp bool // it gets no untimed run first
}

// kept returns c with connections that last from one run to the next.
func (b *bench) kept(c contender) contender {
	sockets := "XDG_RUNTIME_DIR=" + b.folder()
	withSockets := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Env = append(cmd.Env, sockets)
		return cmd
	}
	b.atEnd(withSockets(command("fleet", "disconnect")).Run)
	c.skipsWarmUp = false // that run logs in
	cold := c.command
	c.command = func() *exec.Cmd { return withSockets(cold()) }
	return c
}

// A timing is a contender's times, sorted.
type timing struct {
	name  string
	times []time.Duration
}

func (t timing) median() time.Duration {
	return (t.times[(len(t.times)-1)/2] + t.times[len(t.times)/2]) / 2
}

func (t timing) worst() time.Duration { return t.times[len(t.times)-1] }

func (t timing) describeWorst() string {
	return fmt.Sprintf("%s at worst of %d; the median %s", brief(t.worst()), len(t.times), brief(t.median()))
}

func (t timing) total() (total time.Duration) {
	for _, took := range t.times {
		total += took
	}
	return total
}

// over is the ratio of two medians.
func (t timing) over(other timing) float64 { return t.median().Seconds() / other.median().Seconds() }

// race runs the contenders in turn, once untimed and then up to runs times, so that a slow spell of the machine hits all alike.
// It puts their times in the report, and returns them in the same order.
func (b *bench) race(work string, runs int, contenders ...contender) []timing {
	fmt.Fprintf(os.Stderr, "%s ...\n", work)
	runs = cmp.Or(b.runs, runs)
	timings := make([]timing, len(contenders))
	for round := range 1 + runs {
		for i, c := range contenders {
			switch {
			case round == 0 && !c.skipsWarmUp:
				b.once(c)
			case round > 0 && round <= cmp.Or(c.runs, runs) && (b.runs > 0 || timings[i].total() < enough):
				timings[i] = timing{c.name, append(timings[i].times, b.once(c))}
			}
		}
	}
	for _, t := range timings {
		slices.Sort(t.times)
	}
	b.addTimes(work, timings)
	return timings
}

// once times one whole process, and checks its work.
func (b *bench) once(c contender) time.Duration {
	var stdout, stderr bytes.Buffer
	cmd := c.command()
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	err := cmd.Run()
	took := time.Since(began)
	b.must(command("fleet", "disconnect").Run()) // so that the next is cold, unless kept has given it its own sockets
	if cmd.ProcessState.ExitCode() != c.exitCode {
		b.Fatalf("%s did not end with exit code %d (error: %v)\n%.2000s%.2000s", c.name, c.exitCode, err, &stdout, &stderr)
	}
	if err := c.check(stdout.String()); err != nil {
		b.Fatalf("%s did not do the work: %v\n%.2000s%.2000s", c.name, err, &stdout, &stderr)
	}
	return took
}

// expectCount is a check that the output has text just so many times.
func expectCount(text string, want int) func(string) error {
	return func(stdout string) error {
		if got := strings.Count(stdout, text); got != want {
			return fmt.Errorf("%q is in its output %d times, not %d", text, got, want)
		}
		return nil
	}
}
