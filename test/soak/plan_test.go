//go:build linux

package soak_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A step is one to three commands at once, and at most one fault.
type step struct {
	number   int
	commands []*command
	fault    fault
	// clockError is how far ahead the clock of alice's laptop is.
	clockError time.Duration
}

func (s *step) String() string {
	var parts []string
	for _, c := range s.commands {
		parts = append(parts, c.String())
	}
	if s.fault.kind != noFault {
		parts = append(parts, "FAULT "+s.fault.String())
	}
	if s.clockError != 0 {
		parts = append(parts, "alice's clock is off by "+s.clockError.String())
	}
	return fmt.Sprintf("%3d  %s", s.number, strings.Join(parts, "  |  "))
}

// A command is one run of fleet, with what it entitles fleet to do.
type command struct {
	step    *step
	login   string
	project string // its folder; "" for the first
	hosts   []string
	args    []string

	launch    *launch // the jobs that it may start
	batchFile string  // written before it runs
	stops     string  // the group of its login's jobs that it may end, or "*"
	removes   bool    // it may remove its login's ended containers
	results   bool    // and what their jobs wrote
	endless   bool    // it follows jobs, so its client is killed in the end

	mayBeRefused bool // as a mistake of the user's
	onTerminal   bool // and so with no JSON
}

func (c *command) String() string {
	text := fmt.Sprintf("%s on %s %s", c.login, strings.Join(c.hosts, ","), strings.Join(c.args, " "))
	text, _, _ = strings.Cut(text, " -- ")
	if c.project != "" {
		text += " (in " + c.project + ")"
	}
	if c.launch != nil {
		text += fmt.Sprintf(" [%s, %s s]", c.launch.token, c.launch.life)
	}
	return text
}

// A launch is what the jobs with one token have in common.
type launch struct {
	token, login string
	project      string
	step         *step
	group        string // the word that picks them in "fleet stop"
	life         string // seconds
	container    bool
	codeFile     string // as they see it, or "-"
	maxStarts    int    // in all; of a batch, for each task; 0 for a rollout, which may start an old container again
	undone       bool   // fleet may end them by itself, as it does when a rollout goes back
	yields       bool   // they are low
	follows      bool   // they wait for another job to succeed
	wasQueued    bool   // fleet has said that one waits on a host
}

const forever = "86400"

// isPickedBy reports whether the command may end the jobs. A rollout's name counts in every project.
func (l *launch) isPickedBy(c *command) bool {
	return c.login == l.login && (c.stops == "*" || c.stops == l.group && (c.project == l.project || l.maxStarts == 0))
}

func (l *launch) commandLine(results string) []string {
	return []string{"--", "sh", witnessDir + "/job.sh", l.token, l.life, l.codeFile, results, awkwardText}
}

// A deck deals all its cards before any comes again, so that a short run has some of everything.
type deck[T any] struct{ all, left []T }

func (d *deck[T]) deal(random *rand.Rand) T {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.all)
		random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	card := d.left[0]
	d.left = d.left[1:]
	return card
}

type planner struct {
	*rand.Rand
	step     *step
	hasBatch map[string]bool // by login

	lastQueued map[string]*command // by login
}

func pick[T any](p *planner, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *planner) oneIn(n int) bool { return p.IntN(n) == 0 }

// plan depends on nothing but its arguments, and a shorter plan is the start of a longer one.
func plan(seed uint64, count int) (steps []*step) {
	type action = func(*planner, *command)
	p := &planner{Rand: rand.New(rand.NewPCG(seed, 0)), hasBatch: map[string]bool{}, lastQueued: map[string]*command{}}
	actions := deck[action]{all: []action{
		(*planner).deploy, (*planner).deploy, (*planner).runBare, (*planner).runBare, (*planner).runImage, (*planner).batch, (*planner).batch,
		(*planner).rollout, (*planner).stop, (*planner).stop, (*planner).stop, (*planner).clean, (*planner).clean,
		(*planner).runQueued, (*planner).runQueued, (*planner).runLow, (*planner).runSharing, (*planner).runAfter, (*planner).runWaiting,
		(*planner).hold, (*planner).lookAtQueue, (*planner).runOnTerminal, (*planner).shell, (*planner).enter, (*planner).runReleased,
	}}
	faults := deck[faultKind]{all: slices.Concat(quickFaults, slices.Repeat([]faultKind{noFault}, 8))}
	for number := 1; number <= count; number++ {
		p.step = &step{number: number, clockError: clockErrorAt(number)}
		for range pick(p, 1, 1, 1, 2, 2, 3) {
			c := &command{step: p.step, login: pick(p, logins...), project: pick(p, "", "", secondProject)}
			actions.deal(p.Rand)(p, c)
			p.step.commands = append(p.step.commands, c)
		}
		var kind faultKind
		switch {
		case slices.ContainsFunc(p.step.commands, func(c *command) bool { return c.project == releasedProject }):
			kind = noFault // what the released fleet makes of faults can no longer be mended
		case number%250 == 125:
			kind = linkLost
		default:
			kind = faults.deal(p.Rand)
		}
		p.step.fault = p.fault(kind)
		steps = append(steps, p.step)
	}
	return steps
}

// clockErrorAt leaves the first steps alone, since a client with a wrong clock takes a while to build.
func clockErrorAt(number int) time.Duration {
	switch number % 100 / 10 {
	case 4:
		return 26 * time.Hour
	case 8:
		return -26 * time.Hour
	}
	return 0
}

// someOf tends to the hosts that the step's first command has, so that commands meet.
func (p *planner) someOf(hosts []string, count int) []string {
	hosts = slices.Clone(hosts)
	p.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	if len(p.step.commands) > 0 {
		if i := slices.Index(hosts, p.step.commands[0].hosts[0]); i > 0 {
			hosts[0], hosts[i] = hosts[i], hosts[0]
		}
	}
	return hosts[:count]
}

func (p *planner) launch(c *command, group, codeFile string) *launch {
	c.launch = &launch{
		token: fmt.Sprintf("%s-%d%c", c.login, p.step.number, 'a'+len(p.step.commands)), login: c.login, step: p.step,
		project: c.project, group: group, life: pick(p, forever, "2", "4"), codeFile: codeFile, maxStarts: 1,
	}
	return c.launch
}

func (p *planner) deploy(c *command) {
	c.hosts = p.someOf(dockerHosts, pick(p, 1, 1, 2))
	l := p.launch(c, pick(p, "train", "train", "built"), "/code/version")
	l.container = true
	l.maxStarts = len(c.hosts)
	c.args = []string{"deploy", l.group, "--no-port"}
	switch p.IntN(6) {
	case 0:
		c.args = append(c.args, "--total", "2")
		l.maxStarts = 2
		l.undone = true
	case 1:
		c.args = append(c.args, "-n", "1", "--gpus", "2")
	default:
		c.args = append(c.args, "-n", "1")
	}
	c.args = append(c.args, l.commandLine("/out")...)
}

func (p *planner) runBare(c *command) {
	c.hosts = p.someOf(hostNames, pick(p, 1, 2, 4))
	p.run(c, "run", "--gpus", pick(p, "1", "1", "2"))
}

func (p *planner) runImage(c *command) {
	c.hosts = p.someOf(dockerHosts, pick(p, 1, 2))
	p.run(c, "run", "--image", "lab/base", "--volume", witnessVolume)
	c.launch.container = true
}

func (p *planner) run(c *command, args ...string) {
	l := p.launch(c, "run", "code/version")
	c.endless = p.oneIn(4)
	if !c.endless {
		args = append(args, "--detach")
	}
	c.args = append(args, l.commandLine(".")...)
}

// runReleased is the one project that bob has not upgraded fleet for.
func (p *planner) runReleased(c *command) {
	c.login, c.project = "bob", releasedProject
	pick(p, (*planner).runBare, (*planner).runImage, (*planner).deploy)(p, c)
}

// A login has one batch file. A new token in it makes new tasks, and cancels those that wait.
func (p *planner) batch(c *command) {
	c.hosts, c.project = batchHosts[c.login], ""
	c.args = []string{"batch", "b.toml"}
	isFileInUse := slices.ContainsFunc(p.step.commands, func(other *command) bool {
		return other.login == c.login && other.args[0] == "batch"
	})
	choice := p.IntN(6)
	switch {
	case !p.hasBatch[c.login] || choice < 3 && !isFileInUse:
		l := p.launch(c, "b", "code/version")
		l.life = pick(p, "0", "1", "2")
		l.container = c.login == "alice" && p.oneIn(2)
		c.batchFile = batchFile(l, 2+p.IntN(3))
		p.hasBatch[c.login] = true
	case choice == 3:
		c.args = append(c.args, "--cancel")
		c.stops = "b"
		return
	case choice == 4:
		c.args = append(c.args, "--pause")
		return
	}
	c.args = append(c.args, "--mix") // the code changes at every step
	c.endless = p.oneIn(4)
	if !c.endless {
		c.args = append(c.args, "--detach")
	}
}

func batchFile(l *launch, tasks int) string {
	text := fmt.Sprintf("command = 'sh %s/job.sh %s+{n} %s %s \"$FLEET_OUT\" {text}'\n", witnessDir, l.token, l.life, l.codeFile)
	if l.container {
		text += fmt.Sprintf("image = 'lab/base'\ninit = true\nnetwork = 'none'\nvolumes = [%q]\n", witnessVolume)
	}
	for n := range tasks {
		text += fmt.Sprintf("[[task]]\nname = 't%d'\nvalues = {n = %[1]d, text = %q}\n", n, awkwardText)
	}
	return text
}

// Both logins want the name tf, and now and then the colleague's container's.
func (p *planner) rollout(c *command) {
	c.hosts = p.someOf(dockerHosts, pick(p, 1, 2, 2))
	name := pick(p, "tf", "tf", "tf-"+c.login, "tf-"+c.login, "tf-"+c.login, colleaguesContainer)
	l := p.launch(c, name, "-")
	l.life = forever
	l.container = true
	l.maxStarts = 0
	c.stops = name
	c.removes = true
	c.args = []string{
		"rollout", name, "--image", "lab/base", "--gpus", "1", "--init", "--network", "none", "--volume", witnessVolume, "-e", "SOAK_SECRET",
	}
	l.undone = p.oneIn(5)
	if l.undone {
		c.args = append(c.args, "--ready", "false", "--ready-timeout", "1")
	} else {
		c.args = append(c.args, "--ready", "true")
	}
	c.args = append(c.args, l.commandLine("-")...)
}

func (p *planner) stop(c *command) {
	c.hosts = p.someOf(hostNames, pick(p, 1, 2, 3))
	c.stops = pick(p, "*", "*", "*", "train", "run", "b")
	c.args = []string{pick(p, "stop", "kill"), c.stops}
}

func (p *planner) clean(c *command) {
	c.hosts = p.someOf(hostNames, pick(p, 1, 2))
	c.args = []string{"clean"}
	c.removes = true
	c.results = p.oneIn(4)
	if c.results {
		c.args = append(c.args, "--results", "--yes")
	}
}

func (p *planner) fault(kind faultKind) fault {
	f := fault{
		kind:   kind,
		host:   pick(p, p.step.commands[0].hosts...),
		card:   p.IntN(cardsPerHost),
		disk:   pick(p, "/home", "/home", "/var/tmp", "/var/tmp", "/tmp", "/var/lib/docker"),
		victim: pick(p, allHelpers, allHelpers, 1, 1, 2, 3),
		lines:  p.IntN(8),
		lateMS: p.IntN(120),
	}
	needsDocker := f.is(dockerRestarts, dockerDown) || f.is(diskFills, diskFull) && f.disk == "/var/lib/docker"
	if needsDocker && !slices.Contains(dockerHosts, f.host) {
		f.host = pick(p, dockerHosts...)
	}
	return f
}
