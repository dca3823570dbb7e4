//go:build linux

package results_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const sweep = "command = 'sh train.sh {n}'\n[matrix]\nn = [1]\n"

// withSweep gives a folder a batch whose task writes text as its model.
func withSweep(u *user.User, text string) *user.User {
	u.Write("sweep.toml", sweep)
	u.Write("train.sh", "echo "+text+` >"$FLEET_OUT/model"`+"\n")
	return u
}

func TestTwoFoldersOfOneNameAreNeverOneProject(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newUser(t, host)
	first := withSweep(newProject(alice, "p1/code"), "first")
	second := withSweep(newProject(alice, "p2/code"), "second")
	first.OK("batch", "sweep.toml")
	first.OK("run", "-d", "--", "sleep 7100")

	const line = `project = "p2-code"`
	second.Fleet("batch", "sweep.toml").Exits(2).Says(first.Dir, line)
	for _, command := range [][]string{
		{"batch", "sweep.toml", "--cancel"}, {"clean", "--results", "--yes"}, {"clean"}, {"fetch"}, {"run", "--no-gpu", "--", "true"}, {"kill", "run"}, {"logs", "sweep"},
	} {
		if result := second.Fleet(command...).Says(line); result.Code == 0 {
			t.Errorf("it succeeded: %s", result)
		}
	}
	equal(t, "the first folder's jobs", jobs(second), "[code:running code:done]")
	equal(t, "the first folder's model", onHost(t, host, "model"), "first")

	second.Write("fleet.toml", line+"\n")
	first.OK("kill", "run")
	second.OK("batch", "sweep.toml")
	equal(t, "the second folder's result", second.Read("results/sweep/n=1/model"), "second\n")

	exactCopy := withSweep(newProject(alice, "p3/code"), "first")
	exactCopy.Fleet("fetch").Exits(1).Says(first.Dir)
	exactCopy.Write("fleet.toml", `project = "code"`)
	exactCopy.OK("batch", "sweep.toml")
	equal(t, "the result of a folder that says it is the first", exactCopy.Read("results/sweep/n=1/model"), "first\n")
}

func TestAMovedFolderAndASecondLaptopFindTheirJobs(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newUser(t, host)
	before := withSweep(alice.In("a/code"), "mine")
	before.OK("batch", "sweep.toml")

	withSweep(newUser(t, host).In("elsewhere/code"), "mine").OK("logs", "sweep")
	withSweep(newUser(t, host).In("elsewhere/code"), "unrelated").Fleet("batch", "sweep.toml").Exits(2).Says("another folder")

	must(t, os.Rename(before.Dir, filepath.Join(alice.In("b").Dir, "code")))
	moved := withSweep(alice.In("b/code"), "edited since")
	moved.OK("fetch")
	equal(t, "the moved folder's result", readOnly(t, moved, "results/*/batch-sweep/*/model"), "mine\n")
	newProject(alice, "b/code").OK("run", "--", "true")
	withSweep(alice.In("a/code"), "new in the old place").Fleet("batch", "sweep.toml").Exits(2).Says(moved.Dir)

	must(t, os.RemoveAll(moved.Dir))
	withSweep(alice.In("c/code"), "unrelated").Fleet("batch", "sweep.toml").Exits(2).Says("another folder")
}

func TestAFolderThatOnlyResemblesTheProjectGetsNoneOfItsResults(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newUser(t, host)
	stored := withSweep(alice.In("p1/stored"), "first")
	stored.WithReleased().OK("batch", "sweep.toml")
	other := withSweep(alice.In("p2/stored"), "second")
	other.Fleet("batch", "sweep.toml").Exits(2).Says("had other code")
	stored.OK("batch", "sweep.toml")
	other.Fleet("fetch").Exits(1).Says(stored.Dir)

	withLicence := func(u *user.User, text string) *user.User {
		u.Write("LICENSE", "the same")
		return withSweep(u, text)
	}
	first := withLicence(alice.In("exp"), "first")
	first.OK("batch", "sweep.toml")
	withLicence(newUser(t, host).In("exp"), "second").Fleet("batch", "sweep.toml").Exits(2).Says("had other code")
	must(t, os.Rename(first.Dir, first.Dir+"-old"))
	withLicence(alice.In("exp"), "third").Fleet("batch", "sweep.toml").Exits(2).Says("another folder")
}

func TestAGitRepositoryIsAProject(t *testing.T) {
	host := startHosts(t, 1)[0]
	host.Run(t, "alice", "echo 'echo stale' >~/exp.sh")
	alice := newUser(t, host)
	repo := alice.In("repo")
	repo.Write(".git/HEAD", "ref: refs/heads/main\n")
	repo.Write("exp.sh", "echo from the root\n")
	repo.Write("src/exp.sh", "echo from src; sh ../exp.sh\n")
	equal(t, "in the root", repo.OK("run", "--", "sh", "exp.sh").Stdout, "from the root\n")
	equal(t, "below it", alice.In("repo/src").OK("run", "--", "sh", "exp.sh").Stdout, "from src\nfrom the root\n")

	alice.In(".").Write("fleet.toml", "[groups]\nothers = ['gpu9']\n")
	equal(t, "below a fleet.toml in the home", repo.OK("run", "--", "sh", "exp.sh").Stdout, "from the root\n")
	equal(t, "jobs", jobs(repo), "[repo:done repo:done repo:done]")
	must(t, os.Remove(filepath.Join(alice.Home, "fleet.toml")))

	// A batch's tasks start in the root, so the folder that it is run in stays that.
	below := withSweep(alice.In("repo/sweeps"), "below")
	below.OK("batch", "sweep.toml")
	equal(t, "a batch's result", below.Read("results/sweep/n=1/model"), "below\n")
	below.OK("logs", "sweep")
	below.OK("run", "--", "cat", "train.sh").Says("below")

	loose := alice.In("loose")
	loose.Write("exp.sh", "echo loose\n")
	loose.Fleet("run", "--", "sh", "exp.sh").Exits(2).Says("exp.sh", "fleet init").Omits("stale")
	equal(t, "when the host's file is meant", loose.OK("run", "--no-upload", "--", "sh", "exp.sh").Stdout, "stale\n")
}

func TestJobsStayYoursWhenTheHostIsRenamed(t *testing.T) {
	t.Parallel()
	home := t.Name()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1, SharedHome: home}, lab.HostSpec{GPUs: 1, SharedHome: home})
	host, neighbour := hosts[0], hosts[1]
	rename := func(host *lab.Host, name string) { host.Run(t, "root", "echo "+name+" >/proc/sys/kernel/hostname") }
	alice := newProject(newUser(t, host), "project")
	alice.WithReleased().OK("run", "-d", "--", "echo kept >out/model; sleep 7101")
	user.Eventually(t, "the job has its result", func() bool {
		return host.Command("alice", "grep -rqx --include=model kept .fleet").Run() == nil
	})

	for _, name := range []string{host.Name + ".lab.org", "quite-another"} {
		rename(host, name)
		equal(t, "jobs on "+name, jobs(alice), "[project:running]")
	}
	rename(neighbour, host.Name+".other.org")
	equal(t, "jobs of a host that only shares the home", ask(alice, "on", neighbour.Name, "ps").Hosts[0].Jobs, "[]")
	alice.OK("stop", "run")
	alice.OK("fetch")
	equal(t, "the result", readOnly(t, alice, "results/*/out/model"), "kept\n")
}
