//go:build linux

package results_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab/user"
)

func TestANameOfSeveralLaunchesStopsNone(t *testing.T) {
	hosts := startHosts(t, 2)
	alice := newUser(t, hosts...)
	one, two := newProject(alice, "one"), newProject(alice, "two")
	for range hosts {
		one.OK("run", "-d", "--", "sleep", "7110")
	}
	listed := ask(one, "ps").Hosts
	first, second := listed[0].Jobs[0], listed[1].Jobs[0]
	equal(t, "the second job's name", second.Name, first.Name)
	for _, command := range []string{"stop", "kill"} {
		one.Fleet(command, first.Name).Exits(2).Says(first.ID[:6], second.ID[:6], "none was stopped")
	}
	equal(t, "jobs after the refusal", jobs(one), "[one:running one:running]")
	one.OK("stop", second.ID[:6])
	equal(t, "jobs after a stop by id", jobs(one), "[one:running one:stopped]")
	one.OK("stop", first.Name)

	one.OK("on", hosts[0].Name, "run", "-d", "--name", "exp1", "--", "sleep", "7111")
	two.OK("on", hosts[1].Name, "run", "-d", "--name", "exp1", "--", "sleep", "7111")
	one.Fleet("stop", "exp1").Exits(2).Says("one", "two")
	one.OK("stop", "exp*").Says("stopped 2 jobs")

	two.OK("on", hosts[0].Name, "run", "-d", "--name", "exp1", "--", "sleep", "7111")
	one.Fleet("stop", "exp1").Exits(2).Says("none was stopped")
	two.OK("stop", "exp1").Says("stopped 1 job")
}

func TestPsListsTheNewestLast(t *testing.T) {
	hosts := startHosts(t, 2)
	alice := newProject(newUser(t, hosts...), "project")
	for i, name := range []string{"zeta", "mid", "alpha"} {
		alice.Fleet("on", hosts[(i+1)%2].Name, "run", "--name", name, "--", "sleep 1; test "+name+" != mid")
	}
	column := func(title string, args ...string) (cells []string) {
		lines := strings.Split(strings.TrimSpace(alice.OK(append([]string{"ps"}, args...)...).Stdout), "\n")
		for i, header := range strings.Fields(lines[0]) {
			for _, line := range lines[1 : len(lines)-1] {
				if header == title {
					cells = append(cells, strings.Fields(line)[i])
				}
			}
		}
		return cells
	}
	equal(t, "names", column("NAME"), "[zeta mid alpha]")
	equal(t, "failed jobs", column("NAME", "--state", "failed"), "[mid]")
	equal(t, "jobs in two states", column("NAME", "--state", "running, done"), "[zeta alpha]")
	equal(t, "the job with the first id", column("NAME", column("ID")[0]), "[zeta]")
	if duration := column("TIME")[0]; duration == "0s" || !strings.HasSuffix(duration, "s") {
		t.Errorf("a job that slept for a second ran for %s", duration)
	}
	alice.Fleet("ps", "--state", "finished").Exits(2).Says("done")
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	alice := newProject(newUser(t, startHosts(t, 1)...), "project")
	alice.OK("run", "-d", "--", "echo a line; sleep 7112")
	user.Eventually(t, "logs has a line to write", func() bool { return strings.Contains(alice.OK("logs").Stdout, "a line") })
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer full.Close()
	for line, want := range map[string]int{
		"logs": 1, "logs -f": 1, "ps": 1, "ps --json": 1, "top": 1, "--help": 1, "version": 1, "availability": 1,
		"exec -- echo hi": 1, "exec --json -- echo hi": 1, "run --no-gpu -- echo hi": 125,
	} {
		var stderr strings.Builder
		cmd := alice.Command(strings.Fields(line)...)
		cmd.Stdout, cmd.Stderr = full, &stderr
		if _ = cmd.Run(); cmd.ProcessState.ExitCode() != want || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("fleet %s: exit code %d, want %d:\n%s", line, cmd.ProcessState.ExitCode(), want, &stderr)
		}
	}
}
