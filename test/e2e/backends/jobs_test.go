//go:build linux

package backends_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab/user"
)

func TestJobs(t *testing.T) {
	runOnEveryBackend(t, []suiteTest{
		{"life", aJobIsListedFollowedAndRemoved},
		{"exit", aJobHasItsFilesAndVariablesAndGivesItsExitCode},
		{"timeout", aJobEndsAtItsTimeout},
		{"queue", queuedJobsAreListedAndFollowTheOneBefore},
		{"stop", stopGivesAJobTimeAndThenKillsIt},
	})
}

func awaitOutput(t *testing.T, u *user.User, name, text string) {
	t.Helper()
	user.Eventually(t, name+" has printed "+text, func() bool { return strings.Contains(u.Fleet("logs", name).Stdout, text) })
}

func aJobIsListedFollowedAndRemoved(t *testing.T, b backend, u *user.User) {
	u.OK("run", "--dry-run", "--name", "life", "--", "true")
	equal(t, "after a dry run", find(u, "life").State, "unlisted")

	u.OK("run", "-d", "--gpus", "2", "--name", "life", "--", "echo first; echo second; until [ -e ~/go ]; do sleep 0.1; done; echo last")
	awaitOutput(t, u, "life", "second")
	running := find(u, "life")
	equal(t, "the job", []any{running.Kind, running.State, running.GPUs}, "["+b.kind+" running [0 1]]")
	u.OK("logs", "--tail", "1", running.ID).Says("second").Omits("first")
	u.OK("availability").Says("0 of 2 GPUs free")
	if b.scheduler != "" {
		u.Fleet("tunnel", "life", "6006").Exits(2).Says("Slurm", "ssh -N -L 6006:"+b.node.Name+":6006 "+b.host.Name)
		u.Fleet("ssh-config", "life").Exits(2).Says("Slurm", "srun --jobid")
	}
	u.OK("clean", "--yes")
	equal(t, "a running job after clean", find(u, "life").State, "running")

	follower := u.Start("logs", "-f", "life")
	b.host.Run(t, "alice", "touch go")
	follower.Wait().Exits(0).Says("first", "last")
	user.Eventually(t, "the job has ended", func() bool { return find(u, "life").State != "running" })
	equal(t, "its end", find(u, "life").ending(), "done 0")
	u.OK("clean", "--yes").Says("1 ended job")
	equal(t, "after clean", find(u, "life").State, "unlisted")
}

func aJobHasItsFilesAndVariablesAndGivesItsExitCode(t *testing.T, _ backend, u *user.User) {
	u.Write("data.txt", "uploaded\n")
	// Together they are more than one argument or variable may hold.
	var env strings.Builder
	for i := range 14 {
		fmt.Fprintf(&env, "BIG%d=%s\n", i, strings.Repeat("x", 10_000))
	}
	u.Write(".env", env.String())
	u.Fleet("run", "--name", "exit", "-e", "WORD=it's $a", "--", `cat data.txt; echo "$WORD ${#BIG13} ${#FLEET_PORT}"; echo broke >&2; exit 5`).
		Exits(5).Says("uploaded\nit's $a 10000 5\n", "broke")
	equal(t, "its end", find(u, "exit").ending(), "failed 5")
	u.OK("run", "--no-gpu", "--", "printf", "%s|", "a b", "$HOME").Says("a b|$HOME|")
}

func aJobEndsAtItsTimeout(t *testing.T, _ backend, u *user.User) {
	u.Fleet("run", "--name", "late", "--timeout", "1s", "--", "sleep 600").Exits(124).Says("time-out")
	equal(t, "its end", find(u, "late").ending(), "failed 124")
}

func stopGivesAJobTimeAndThenKillsIt(t *testing.T, _ backend, u *user.User) {
	const loop = "; echo ready; while :; do sleep 0.2; done"
	u.OK("run", "-d", "--name", "polite", "--", `trap "sleep 1; echo saved; exit 3" TERM`+loop)
	u.OK("run", "-d", "--name", "deaf", "--", `trap "" TERM`+loop)
	awaitOutput(t, u, "polite", "ready")
	awaitOutput(t, u, "deaf", "ready")

	u.OK("stop", "polite").Says("stopped 1 job")
	u.OK("logs", "polite").Says("saved")
	equal(t, "the one that ends when asked, and the other", find(u, "polite").ending()+", "+find(u, "deaf").ending(), "stopped 3, running")

	u.OK("stop", "--timeout", "1s", "deaf").Says("stopped 1 job")
	deaf := find(u, "deaf")
	equal(t, "the one that does not", deaf.ending()+": "+deaf.Note, "stopped 137: killed, since it did not end when asked to")
	u.OK("availability").Says("2 of 2 GPUs free")
}
