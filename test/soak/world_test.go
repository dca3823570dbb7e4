//go:build linux

package soak_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

var (
	logins      = []string{"alice", "bob"}
	projects    = []string{"", secondProject, releasedProject}
	hostNames   = []string{"gpu1", "gpu2", "gpu3", "gpu4"}
	dockerHosts = hostNames[:3]
	batchHosts  = map[string][]string{"alice": {"gpu1", "gpu2"}, "bob": {"gpu2", "gpu3", "gpu4"}}

	hostSpecs = []lab.HostSpec{
		{Name: "gpu1", Minors: []int{3, 2, 1, 0}, Docker: true, Compose: lab.ComposePlugin, RC: "umask 022"},
		{
			Name: "gpu2", Minors: []int{1, 0, 3, 2}, Docker: true, Compose: lab.ComposeStandalone, DefaultRuntimeNvidia: true,
			Shell: "zsh", RC: "umask 002",
		},
		{Name: "gpu3", Minors: []int{1, 2, 3, 0}, Docker: true, Compose: lab.ComposeStandalone, NoNvidiaRuntime: true, Shell: "tcsh"},
		{Name: "gpu4", Minors: []int{2, 3, 0, 1}, Shell: "fish", RC: "umask 022"},
	}
)

const (
	// Each login has these beside its first project.
	secondProject, releasedProject = "second", "released"

	secret      = "hunter2-0f8c1d7a"
	injected    = witnessDir + "/runs/injected"
	awkwardText = `it's "$HOME" $(touch ` + injected + ") `touch " + injected + "` ; * ! \\ é"

	composeFile = `services:
  train: &train
    image: lab/base
    init: true
    network_mode: none
    env_file: .env
    volumes: [../code:/code:ro, ../out:/out, "` + witnessVolume + `"]
  built:
    <<: *train
    image: built
    build: .
`
)

// A world is the hosts and users, and all that has been asked and seen so far.
type world struct {
	t     *testing.T
	hosts map[string]*host
	users map[string]*user.User

	steps    []*step
	launches map[string]*launch // by token
	batches  map[string]*launch // each login's latest
	runs     map[string]*run    // by the name of the record
	clients  []*client          // of the current step
	spy      *spy
	breaches map[string]int // the step that first showed each
	onBreach func(promise int, how string)
	timeout  time.Duration // for what has to happen in the end
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, hosts: map[string]*host{}, users: map[string]*user.User{},
		launches: map[string]*launch{}, batches: map[string]*launch{}, runs: map[string]*run{}, breaches: map[string]int{},
	}
	w.onBreach = w.fail
	w.timeout = 2 * time.Minute // a helper gives up a silent client after 30 s
	for i, booted := range lab.Start(t, hostSpecs...) {
		h := &host{Host: booted, liveRestore: i == 0}
		h.furnish(t)
		w.hosts[h.Name] = h
	}
	w.launches["carol-process"] = &launch{login: "carol", step: &step{}, codeFile: "-"}
	w.launches["carol-container"] = &launch{login: "carol", step: &step{}, codeFile: "-", container: true}
	for _, login := range logins {
		u := user.New(t, login)
		u.Env = []string{"SOAK_SECRET=" + secret}
		w.users[login] = u
		for _, project := range projects {
			u := w.userIn(login, project)
			u.Write("fleet.toml", "[limits]\ncpu = 100\nmemory = 100\n") // the lab's hosts have this machine's load
			u.Write(".env", "SOAK_SECRET="+secret+"\n")
			u.Write("docker/compose.yaml", composeFile)
			u.Write("docker/Dockerfile", "FROM lab/cuda\n")
		}
	}
	w.users["alice"].OK("on", strings.Join(hostNames, ","), "keys", "mesh") // so that only her jobs wait on several hosts
	w.spy = startSpy(t)
	return w
}

func (w *world) userIn(login, project string) *user.User {
	u := w.users[login]
	switch project {
	case "":
		return u
	case releasedProject:
		u = u.WithReleased()
	}
	return u.In(project)
}

// A client is a command that has been started.
type client struct {
	*command
	*user.Process
	signalled bool
	result    user.Result
}

func (c *client) end(signal os.Signal) {
	c.signalled = c.signalled || !c.Ended()
	c.Signal(signal)
}

// Only a silent host makes fleet wait for its time-out, so it is long in other steps.
const shortTimeout, longTimeout = 2, 90

func (w *world) start(c *command, timeout int) *client {
	u := w.userIn(c.login, c.project)
	if c.step != nil && c.step.clockError != 0 && c.login == "alice" {
		u = u.WithWrongClock(c.step.clockError)
	}
	args := slices.Concat([]string{"on", strings.Join(c.hosts, ","), "-v", "--connect-timeout", fmt.Sprint(timeout)}, c.args)
	if c.onTerminal {
		return &client{command: c, Process: u.OnTerminal(args...)}
	}
	return &client{command: c, Process: u.Start(slices.Insert(args, 2, "--json")...)}
}

func (w *world) take(s *step) {
	w.steps = append(w.steps, s)
	w.clients = nil
	for _, login := range logins {
		for _, project := range projects {
			w.userIn(login, project).Write("code/version", fmt.Sprint(s.number, "/", project))
		}
	}
	for _, c := range s.commands {
		if c.launch != nil {
			w.launches[c.launch.token] = c.launch
		}
		if c.batchFile != "" {
			w.users[c.login].Write("b.toml", c.batchFile)
			w.batches[c.login] = c.launch
		}
	}
	timeout := longTimeout
	mend := func() {}
	if s.fault.is(silences...) {
		timeout = shortTimeout
	}
	if s.fault.is(standingFaults...) {
		mend = w.strike(s, nil)
	}
	for _, c := range s.commands {
		w.clients = append(w.clients, w.start(c, timeout))
	}
	if !s.fault.is(standingFaults...) && !s.fault.is(noFault) {
		w.clients[0].awaitLines(s.fault.lines)
		time.Sleep(time.Duration(s.fault.lateMS) * time.Millisecond)
		mend = w.strike(s, w.clients)
	}
	for _, c := range w.clients {
		if c.endless {
			c.awaitLines(1000)
			c.end(syscall.SIGKILL)
		}
		c.result = c.Wait()
	}
	w.checkOthersWereServed(s)
	mend()
}

// awaitLines returns when fleet has printed so many lines, has ended, or has had nothing to say for a while.
func (c *client) awaitLines(count int) {
	const lull = 1200 * time.Millisecond
	for seen, since := 0, time.Now(); seen < count && !c.Ended() && time.Since(since) < lull; time.Sleep(5 * time.Millisecond) {
		if lines := strings.Count(c.Output(), "\n"); lines > seen {
			seen, since = lines, time.Now()
		}
	}
}

// A document is fleet's word, which is only ever held against the evidence.
type document struct {
	Error string
	Hosts []hostReport
	Tasks []struct {
		State, Note string
		ExitCode    int `json:"exit_code"`
	}
}

type hostReport struct {
	Host, Status, Error string
	Jobs                []struct{ ID, Name, Kind, State, Note string }
	GPUs                []struct {
		Index         int
		State, Reason string
	}
}

func (w *world) decode(result user.Result) (d document) {
	text := strings.TrimSpace(result.Stdout)
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]
	if json.Unmarshal([]byte(text), &d) != nil && json.Unmarshal([]byte(lastLine), &d) != nil {
		w.broken(8, "there is no JSON document in the output of %s", result)
	}
	return d
}

func (w *world) availability(login string, timeout int, hosts ...string) document {
	return w.decode(w.start(&command{login: login, hosts: hosts, args: []string{"availability"}}, timeout).Wait())
}

// windDown shows that the faults have left nothing stuck: once the logins have stopped their jobs, the cards are free,
// and no process of theirs is left.
func (w *world) windDown() {
	for _, h := range w.hosts {
		h.giveBack()
	}
	w.awaitTurns()
	for _, args := range [][]string{{"kill", "*"}, {"clean"}} {
		s := &step{number: len(w.steps) + 1}
		for _, login := range logins {
			s.commands = append(s.commands, &command{step: s, login: login, hosts: hostNames, args: args, stops: "*", removes: true})
		}
		w.take(s)
		w.checkPromises(s)
	}
	for _, report := range w.availability("alice", longTimeout, hostNames...).Hosts {
		for _, gpu := range report.GPUs {
			if gpu.State != "free" && w.hosts[report.Host].barred[gpu.Index] == "" {
				w.t.Errorf("with all jobs stopped, card %d of %s is %s: %s", gpu.Index, report.Host, gpu.State, gpu.Reason)
			}
		}
	}
	for _, h := range w.hosts {
		w.awaitNoProcess(h)
	}
	if counts := w.runsByKind(); *stepsFlag >= 20 && len(counts) < 3 {
		w.t.Errorf("too little ran for the checks to mean anything: %v", counts)
	}
}

func (w *world) awaitNoProcess(h *host) {
	deadline := time.Now().Add(w.timeout)
	for left := h.processes(w.t); left != ""; left = h.processes(w.t) {
		if time.Now().After(deadline) {
			w.broken(10, "with all jobs stopped, %s still runs:\n%s", h.Name, left)
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (w *world) runsByKind() map[string]int {
	counts := map[string]int{}
	for _, r := range w.runs {
		if r.login != "carol" && len(r.cards) > 0 {
			counts[strings.TrimSuffix(r.group, "-"+r.login)]++
		}
	}
	return counts
}

func (w *world) summary() string {
	counts := w.runsByKind()
	text := fmt.Sprintf("%d breaches; %d command lines were read; jobs that got cards:", len(w.breaches), w.spy.read.Load())
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		text += fmt.Sprintf(" %s=%d", kind, counts[kind])
	}
	return text
}
