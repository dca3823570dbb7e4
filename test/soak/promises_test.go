//go:build linux

package soak_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var promises = []string{
	1:  "one card is never given to two jobs",
	2:  "free means unclaimed and seen idle",
	3:  "other people's work is not touched",
	4:  "code under a job and what it wrote stay",
	5:  "jobs outlive the client, and nothing starts twice",
	6:  "if ssh works fleet works, with host keys checked",
	7:  "secrets stay secret, and text stays text",
	8:  "one bad host does not hold up or hide the others, and its fault is not a task's",
	9:  "whoever waits gets a turn",
	10: "nothing of fleet's runs on a host without a job",
}

func (w *world) broken(promise int, format string, args ...any) {
	w.t.Helper()
	if how := fmt.Sprintf(format, args...); w.breaches[how] == 0 {
		w.breaches[how] = len(w.steps)
		w.onBreach(promise, how)
	}
}

func (w *world) fail(promise int, how string) {
	w.t.Errorf("step %d breaks promise %d (%s): %s", len(w.steps), promise, promises[promise], how)
}

// checkPromises ends the test if one is broken. Those that need the fault in force are checked before it is mended.
func (w *world) checkPromises(s *step) {
	w.checkEvidence(s)
	if slices.Contains(slices.Collect(maps.Values(w.breaches)), s.number) {
		for _, c := range w.clients {
			w.t.Logf("%s got exit code %d from %s", c.login, c.result.Code, c.result)
		}
	}
	if w.t.Failed() && !*keepGoing {
		w.t.FailNow()
	}
}

func (w *world) checkEvidence(s *step) {
	w.readRuns()
	// One host a step, since a look costs as much as a small command.
	report := w.availability(logins[s.number%2], longTimeout, hostNames[s.number/2%len(hostNames)])
	w.checkLook(report)
	w.checkCards()
	w.checkEnds(s)
	w.checkStarts()
	w.checkCodeAndText()
	w.checkTasks(s)
	for _, h := range w.hosts {
		w.checkContainers(s, h)
		w.checkFiles(h)
	}
	if line := w.spy.caught.Load(); line != nil {
		w.broken(7, "the secret was on a command line: %s", *line)
	}
}

// checkLook holds a look at the cards against the jobs that ran both before and after it.
func (w *world) checkLook(look document) {
	for _, report := range look.Hosts {
		h := w.hosts[report.Host]
		if report.Status != "ok" || len(report.GPUs) != cardsPerHost {
			w.blameFleetIfSSHWorks(logins[0], report)
		}
		for _, gpu := range report.GPUs {
			if gpu.State != "free" {
				continue
			}
			if why := h.barred[gpu.Index]; why != "" {
				w.broken(2, "card %d of %s is shown as free, and is held by %s", gpu.Index, h.Name, why)
			}
			for _, r := range w.runs {
				if r.host == h && r.alive() && (slices.Contains(r.cards, h.node(gpu.Index)) || slices.Contains(r.cards, h.UUID(gpu.Index))) {
					w.broken(2, "card %d is shown as free under %s", gpu.Index, r)
				}
			}
		}
	}
}

// checkCards needs no luck: a job that finds its card locked says so, however short the overlap.
func (w *world) checkCards() {
	for _, r := range w.runs {
		for _, clash := range r.clashes {
			if strings.Contains(clash, "by job "+logins[0]) || strings.Contains(clash, "by job "+logins[1]) {
				w.broken(1, "%s found that %s", r, clash)
			} else {
				w.broken(2, "%s found that %s", r, clash)
			}
		}
	}
}

// asked reports whether login has given such a command for the host, in step first or later.
func (w *world) asked(login string, h *host, first int, such func(*command) bool) bool {
	return slices.ContainsFunc(w.steps[max(first-1, 0):], func(s *step) bool {
		return slices.ContainsFunc(s.commands, func(c *command) bool { return c.login == login && slices.Contains(c.hosts, h.Name) && such(c) })
	})
}

// checkEnds wants a reason for each job that has been ended.
func (w *world) checkEnds(s *step) {
	for _, r := range w.runs {
		if r.closed || r.pid != "" || r.finished || w.mayHaveBeenEnded(r) {
			continue
		}
		otherEndsJobs := slices.ContainsFunc(s.commands, func(c *command) bool { return c.login != r.login && (c.stops != "" || c.removes) })
		if r.login == "carol" || otherEndsJobs {
			w.broken(3, "%s was ended, and %s had not asked for that", r, r.login)
		} else {
			w.broken(5, "%s was ended, and nobody had asked for that", r)
		}
	}
}

func (w *world) mayHaveBeenEnded(r *run) bool {
	hostHad := func(kinds ...faultKind) bool {
		return slices.ContainsFunc(w.steps[max(r.lastAlive-1, r.step.number-1, 0):], func(s *step) bool {
			return s.fault.hits(r.host.Name) && s.fault.is(kinds...)
		})
	}
	// Ctrl-C takes back what is under way, and a start that Docker cannot confirm is undone.
	f := r.step.fault
	unconfirmed := f.hits(r.host.Name) && (f.is(helperKilled) || r.container && f.is(dockerRestarts, diskFills, diskFull))
	takenBack := r.undone || f.is(interrupted) || unconfirmed
	switch {
	case r.yields, hostHad(hostReboots):
		return true
	case r.container && hostHad(dockerDown, dockerRestarts) && !r.host.liveRestore:
		return true
	case takenBack && r.lastAlive <= r.step.number+lateSteps:
		return true
	}
	return w.asked(r.login, r.host, r.step.number, func(c *command) bool {
		return c.launch != r.launch && r.isPickedBy(c)
	})
}

// lateSteps is how long a host may still be at what a client that is gone had asked for.
const lateSteps = 10

func (w *world) checkStarts() {
	started, running := map[string]int{}, map[string]int{}
	for _, r := range w.runs {
		started[r.task]++
		if r.maxStarts > 0 && started[r.task] == r.maxStarts+1 {
			w.broken(5, "%s has started more often than the %d that was asked for", r.task, r.maxStarts)
		}
		if r.yields && r.alive() {
			running[r.task]++
			if running[r.task] == 2 {
				w.broken(5, "two attempts of %s run at once", r.task)
			}
		}
		isRollout := r.maxStarts == 0 && r.login != "carol"
		if !isRollout || !r.alive() {
			continue
		}
		name := r.group + " on " + r.host.Name
		running[name]++
		if running[name] == 2 {
			w.broken(5, "two containers run as %s", name)
		}
	}
}

// checkTasks wants no task to have failed without having run, after a fault that can keep one from starting.
func (w *world) checkTasks(s *step) {
	if !s.fault.is(diskFull, diskFills, dockerDown, dockerRestarts, tmpWiped, helperKilled, hostReboots) {
		return
	}
	for login, batch := range w.batches {
		if !slices.Contains(batchHosts[login], s.fault.host) {
			continue
		}
		// Nobody can tell whether a task that was starting at that moment has run.
		hasRebooted := slices.ContainsFunc(w.steps[batch.step.number-1:], func(s *step) bool {
			return s.fault.is(hostReboots) && slices.Contains(batchHosts[login], s.fault.host)
		})
		status := &command{login: login, hosts: batchHosts[login], args: []string{"batch", "b.toml", "--status"}}
		for n, task := range w.decode(w.start(status, longTimeout).Wait()).Tasks {
			const firstSignal = 128 // a task may be killed before it has opened its record
			if task.State != "failed" || task.ExitCode > firstSignal || task.Note == "lost" && hasRebooted {
				continue
			}
			prefix := fmt.Sprintf("%s+%d.", batch.token, n)
			if !slices.ContainsFunc(batchHosts[login], func(name string) bool { return w.hosts[name].countRuns(prefix) > 0 }) {
				w.broken(8, "task %s has failed without having run: %s", prefix, task.Note)
			}
		}
	}
}

func (w *world) checkCodeAndText() {
	for _, r := range w.runs {
		if r.closed || !r.up || r.login == "carol" {
			continue
		}
		if r.text != awkwardText || !r.hasSecret {
			w.broken(7, "%s got the text %q, and its secret: %t", r, r.text, r.hasSecret)
		}
		if r.codeFile == "-" {
			continue
		}
		versions := slices.Clone(r.code)
		now := r.codeNow()
		if r.alive() {
			versions = append(versions, now)
		}
		// A resume submits, with the code of its own step, what a killed client had not.
		number, project, _ := strings.Cut(versions[0], "/")
		first, _ := strconv.Atoi(number)
		if len(slices.Compact(versions)) > 1 || project != r.project || first < r.step.number || first > r.step.number && r.group != "b" {
			w.broken(4, "%s was started with version %d of the code, and has had %q", r, r.step.number, versions)
		}
	}
}

// checkContainers wants a reason for each container that had run and is gone.
func (w *world) checkContainers(s *step, h *host) {
	for _, path := range h.planted {
		if _, err := os.Stat(h.Path(path)); err != nil {
			w.broken(3, "the colleague's %s on %s is gone", path, h.Name)
		}
	}
	h.readContainers(s.number)
	for id, c := range h.containers {
		if c.seen == s.number {
			continue
		}
		delete(h.containers, id)
		login := c.Config.Labels["fleet.login"]
		mayRemove := func(c *command) bool { return c.removes || !c.step.fault.is(noFault) }
		if login != "" && !c.State.StartedAt.IsZero() && !w.asked(login, h, s.number-lateSteps, mayRemove) {
			w.broken(3, "the container %s on %s is gone, and %s had not asked for that", c.Name, h.Name, login)
		}
	}
}

var logName = regexp.MustCompile(`^(fleet\.)?log(\..*)?$`)

func (w *world) checkFiles(h *host) {
	results := map[string]string{}
	h.walk(func(path string, open bool) {
		name := filepath.Base(path)
		if id, ok := strings.CutPrefix(name, "result."); ok {
			results[id] = path
		} else if open || logName.MatchString(name) {
			content, _ := os.ReadFile(path)
			if bytes.Contains(content, []byte(secret)) {
				w.broken(7, "the secret is in %s", path)
			} else if bytes.Contains(content, []byte("submitted with is gone")) {
				w.broken(4, "a task's code was removed while it waited: %s says %s", path, content)
			}
		}
	})
	for _, log := range []string{"/var/log/sshd.log", "/var/log/docker.log"} {
		if bytes.Contains(h.newInLog(log), []byte(secret)) {
			w.broken(7, "the secret is in %s of %s", log, h.Name)
		}
	}
	for _, r := range w.runs {
		if r.host != h || !r.wrote {
			continue
		}
		if content, _ := os.ReadFile(results[r.id]); string(content) == r.id+"\n" {
			continue
		}
		if r.alive() || !w.asked(r.login, h, max(r.lastAlive, r.step.number), func(c *command) bool { return c.results }) {
			w.broken(4, "what %s wrote is gone", r)
		}
		r.wrote = false
	}
}
