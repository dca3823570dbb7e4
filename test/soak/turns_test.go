//go:build linux

package soak_test

import (
	"slices"
	"time"
)

func (p *planner) runQueued(c *command) {
	c.hosts = p.someOf(hostNames, pick(p, 1, 2, 3))
	p.queue(c, "--queue", "--gpus", pick(p, "1", "2", "2"), "--priority", pick(p, "normal", "normal", "high"))
}

func (p *planner) runLow(c *command) {
	c.hosts = p.someOf(dockerHosts, pick(p, 1, 2))
	flags := []string{"--queue", "--priority", "low", "--grace", "1"}
	inImage := p.oneIn(3)
	if inImage {
		flags = append(flags, "--image", "lab/base", "--volume", witnessVolume)
	}
	l := p.queue(c, flags...)
	l.container, l.yields = inImage, true
	l.maxStarts = 1000
}

func (p *planner) runSharing(c *command) {
	c.hosts = p.someOf(hostNames, 1)
	p.queue(c, "--queue", "--share", "30G", "-e", "SOAK_SHARES=1")
}

// runAfter follows the login's latest queued job, which may have failed or gone by now.
func (p *planner) runAfter(c *command) {
	before := p.lastQueued[c.login]
	if before == nil {
		p.runQueued(c)
		return
	}
	c.hosts, c.project, c.mayBeRefused = before.hosts, before.project, true
	p.queue(c, "--after", before.launch.token).follows = true
}

func (p *planner) queue(c *command, flags ...string) *launch {
	l := p.launch(c, "run", "code/version")
	c.args = slices.Concat([]string{"run", "--name", l.token}, flags, l.commandLine("."))
	p.lastQueued[c.login] = c
	return l
}

func (p *planner) runWaiting(c *command) {
	c.hosts = p.someOf(hostNames, pick(p, 1, 2))
	l := p.launch(c, "run", "code/version")
	c.endless = true
	c.args = append([]string{"run", "--wait", "--gpus", "2"}, l.commandLine(".")...)
}

func (p *planner) hold(c *command) {
	c.hosts = p.someOf(hostNames, 1)
	c.args = []string{"hold", "--queue", "--gpus", pick(p, "1", "2"), "--for", pick(p, "5s", "1h")}
}

func (p *planner) lookAtQueue(c *command) {
	c.hosts, c.args = hostNames, []string{"queue"}
}

// awaitTurns ends the jobs that run, again and again, until all that waited have had their turn.
func (w *world) awaitTurns() {
	s := &step{number: len(w.steps) + 1}
	for _, login := range logins {
		s.commands = append(s.commands, &command{step: s, login: login, hosts: hostNames, args: []string{"kill"}, stops: "*"})
	}
	due := w.jobsDueATurn()
	w.steps = append(w.steps, s)
	wasRunning := map[string]bool{}
	for deadline := time.Now().Add(2 * w.timeout); ; time.Sleep(500 * time.Millisecond) {
		var waiting []string
		running := map[string][]string{}
		for _, login := range logins {
			ids, its := w.lookAtJobs(login, wasRunning)
			running[login], waiting = ids, append(waiting, its...)
		}
		if len(waiting) == 0 {
			break
		}
		for login, ids := range running {
			if len(ids) > 0 {
				w.start(&command{login: login, hosts: hostNames, args: append([]string{"kill"}, ids...)}, longTimeout).Wait()
			}
		}
		if time.Now().After(deadline) {
			w.broken(9, "with the jobs before them ended, these still wait: %q", waiting)
			break
		}
	}
	for _, l := range due {
		hasRun := func() bool {
			return slices.ContainsFunc(hostNames, func(name string) bool { return w.hosts[name].countRuns(l.token+".") > 0 })
		}
		for deadline := time.Now().Add(w.timeout); !hasRun(); time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				w.broken(9, "%s was queued, and has never started", l.token)
				break
			}
		}
	}
}

// lookAtJobs returns the ids of those that were running at the last call too, and so have shown themselves, and the runs that wait.
func (w *world) lookAtJobs(login string, wasRunning map[string]bool) (ids, waiting []string) {
	for _, report := range w.decode(w.start(&command{login: login, hosts: hostNames, args: []string{"ps"}}, longTimeout).Wait()).Hosts {
		for _, j := range report.Jobs {
			if j.State == "running" && wasRunning[j.ID] {
				ids = append(ids, j.ID)
			}
			wasRunning[j.ID] = wasRunning[j.ID] || j.State == "running"
			if j.State == "pending" && j.Kind != "queue" {
				waiting = append(waiting, j.Name+" on "+report.Host+": "+j.Note)
			}
		}
	}
	return ids, waiting
}

// jobsDueATurn returns the jobs that fleet said it had queued, and that nothing has had a right to cancel since.
func (w *world) jobsDueATurn() (due []*launch) {
	for _, l := range w.launches {
		mayCancel := func(s *step) bool {
			return s.fault.is(helperKilled, diskFull, diskFills, dockerDown, dockerRestarts, hostReboots) ||
				slices.ContainsFunc(s.commands, l.isPickedBy)
		}
		if l.wasQueued && !l.follows && !slices.ContainsFunc(w.steps[l.step.number-1:], mayCancel) {
			due = append(due, l)
		}
	}
	return due
}
