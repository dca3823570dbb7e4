//go:build linux

package soak_test

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// refusals are why a command may fail on a sound host: others use it too.
var refusals = regexp.MustCompile(strings.Join([]string{
	`too few cards`, `the container \S+ (is|looks like) \w+'s`, `another rollout`, `under way`, `deployed just now`,
}, "|"))

// checkOthersWereServed holds what each command said against the hosts, while the fault is still in force.
func (w *world) checkOthersWereServed(s *step) {
	for _, c := range w.clients {
		if strings.Contains(c.Output(), secret) {
			w.broken(7, "the secret is in the output of %s", c.command)
		}
		if c.signalled || c.onTerminal || c.mayBeRefused && len(w.decode(c.result).Hosts) == 0 {
			continue
		}
		d := w.decode(c.result)
		allWell := true
		for _, name := range c.hosts {
			i := slices.IndexFunc(d.Hosts, func(report hostReport) bool { return report.Host == name })
			if i < 0 {
				w.broken(8, "%s is missing from the report of %s", name, c.command)
				continue
			}
			report := d.Hosts[i]
			wentWell := report.Status == "ok" || report.Status == "skipped"
			allWell = allWell && wentWell
			hit := s.fault.hits(name)
			switch {
			case hit && wentWell && s.fault.is(hostSilent, loginsHang, sshdDown, impostor):
				w.broken(8, "%s is reported as %s, although its %s", name, report.Status, s.fault.kind)
			case !hit && !wentWell:
				w.checkFailure(c, report)
			case !hit:
				w.awaitReportedJobs(c, report)
			}
		}
		// An attached run returns its job's code.
		if code := c.result.Code; code == 2 || code == 0 && !allWell && !c.endless {
			w.broken(8, "the exit code of %s is %d", c.command, code)
		}
	}
}

// checkFailure is for a host that the step's fault did not hit.
func (w *world) checkFailure(c *client, report hostReport) {
	s := c.step
	stoppedMeanwhile := c.launch != nil && slices.ContainsFunc(s.commands, func(other *command) bool {
		return other != c.command && other.login == c.login && other.stops != ""
	})
	switch {
	case refusals.MatchString(report.Error), c.launch != nil && c.launch.undone, stoppedMeanwhile:
	case s.fault.is(silences...):
		// On a busy machine a sound host may miss the short time-out. It has to answer in a longer one, beside the silent host.
		for timeout := 2 * shortTimeout; timeout < longTimeout; timeout *= 2 {
			if w.availability(c.login, timeout, report.Host, s.fault.host).Hosts[0].Status == "ok" {
				return
			}
		}
		w.broken(8, "%s is %s while %s is silent: %s", report.Host, report.Status, s.fault.host, report.Error)
	default:
		w.blameFleetIfSSHWorks(c.login, report)
	}
}

func (w *world) blameFleetIfSSHWorks(login string, report hostReport) {
	if out, err := lab.Command(login, "ssh", "-o", "BatchMode=yes", report.Host, "true").CombinedOutput(); err != nil {
		w.t.Errorf("the lab has broken %s: ssh: %v: %s", report.Host, err, out)
	} else {
		w.broken(6, "%s has no fault and ssh works, but fleet says %s: %s", report.Host, report.Status, report.Error)
	}
}

// awaitReportedJobs wants the jobs that fleet says it has started to show themselves.
func (w *world) awaitReportedJobs(c *client, report hostReport) {
	otherStops := slices.ContainsFunc(c.step.commands, func(other *command) bool { return other != c.command && other.stops != "" })
	if c.launch == nil || c.launch.group == "b" || otherStops {
		return
	}
	if len(report.Jobs) > 0 && report.Jobs[0].State == "pending" {
		c.launch.wasQueued = true
		return
	}
	user.Eventually(w.t, "the jobs of "+c.String()+" run on "+report.Host, func() bool {
		return w.hosts[report.Host].countRuns(c.launch.token+".") >= len(report.Jobs)
	})
}
