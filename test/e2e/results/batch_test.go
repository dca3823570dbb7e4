//go:build linux

package results_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func withValues(u *user.User, values string) {
	u.Write("sweep.toml", strings.Replace(sweep, "[1]", "["+values+"]", 1))
}

func TestNewTasksOnChangedCodeNeedAChoice(t *testing.T) {
	t.Run("hosts", func(t *testing.T) { checkChangedCode(t, newProject(newUser(t, startHosts(t, 1)...), "project")) })
	t.Run("slurm", func(t *testing.T) {
		t.Parallel()
		login := lab.StartCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 4}).Login
		alice := newUser(t, login)
		alice.Write("fleet.toml", "[hosts."+login.Name+"]\nscheduler = 'slurm'\n")
		checkChangedCode(t, alice)
	})
}

func checkChangedCode(t *testing.T, alice *user.User) {
	withSweep(alice, "old")
	old := ask(alice, "batch", "sweep.toml").Tasks[0].Code
	withSweep(alice, "new")
	alice.OK("batch", "sweep.toml").Says("1 done", "code "+old)

	withValues(alice, "1, 2")
	alice.Fleet("batch", "sweep.toml").Exits(2).Says("train.sh", "--fresh", "--mix")
	alice.Fleet("batch", "sweep.toml", "--retry-failed").Exits(2)
	tasks := ask(alice, "batch", "sweep.toml", "--mix").Tasks
	if len(old) != 10 || tasks[0].Code != old || tasks[1].Code == old {
		t.Fatalf("the code was %s, and the tasks are %v", old, tasks)
	}
	alice.OK("batch", "sweep.toml", "--status").Says("CODE", "mixed code: "+old+" for 1 task, "+tasks[1].Code)
	for i, text := range []string{"old\n", "new\n"} {
		folder := "results/sweep/" + tasks[i].Name
		equal(t, folder, alice.Read(folder+"/model"), text)
		equal(t, "its receipt names its code", strings.Contains(alice.Read(folder+"/.fleet-task.json"), `"code":"`+tasks[i].Code+`"`), "true")
	}

	// Results that the file no longer has a task for lie in the same folder.
	withSweep(alice, "newest")
	withValues(alice, "3")
	alice.Fleet("batch", "sweep.toml").Exits(2)
	alice.OK("batch", "sweep.toml", "--fresh").Says("earlier").Omits("mixed")
	equal(t, "the only result", readOnly(t, alice, "results/sweep/n=*/model"), "newest\n")
	equal(t, "the first result", readOnly(t, alice, "results/sweep/.fleet/earlier/n=1.*/model"), "old\n")
}

func TestMoreDataIsNotOtherCode(t *testing.T) {
	alice := newProject(newUser(t, startHosts(t, 1)...), "project")
	alice.Write("folds.toml", "command = 'cp {dir}/x labels/{name} $FLEET_OUT'\neach = 'data/*'\ninputs = ['labels/{name}']\n")
	for _, fold := range []string{"a", "b"} {
		alice.Write("data/"+fold+"/x", fold)
		alice.Write("labels/"+fold, fold)
		alice.OK("batch", "folds.toml").Omits("mixed")
		equal(t, "the result of "+fold, alice.Read("results/folds/"+fold+"/x"), fold)
	}
}

func TestSharedInputsAndVariablesAreCode(t *testing.T) {
	alice := newProject(newUser(t, startHosts(t, 1)...), "project")
	write := func(file, values string) {
		alice.Write(file, "command = 'sh src/train.sh'\ninputs = ['src']\n[matrix]\nn = ["+values+"]\n")
	}
	write("sweep.toml", "1")
	alice.Write("src/train.sh", "true")
	alice.Write(".env", "LR=0.1\n")
	alice.OK("batch", "sweep.toml")
	write("sweep.toml", "1, 2")
	alice.Write(".env", "LR=0.9\n")
	alice.Fleet("batch", "sweep.toml").Exits(2).Says("(.env)")
	alice.Write(".env", "LR=0.1\n")
	alice.Write("nohup.out", "a log")
	alice.OK("batch", "sweep.toml").Omits("mixed")
	write("sweep.toml", "3")
	alice.Write("src/train.sh", ": edited")
	alice.Fleet("batch", "sweep.toml").Exits(2).Says("(src/train.sh)")

	write("other/sweep.toml", "1")
	alice.Fleet("batch", "other/sweep.toml").Exits(2).Says("another name")
}

func TestABatchOfTheReleasedFleetGoesOn(t *testing.T) {
	host := startHosts(t, 1)[0]
	alice := newProject(newUser(t, host), "project")
	withSweep(alice, "released")
	alice.Write("train.sh", "echo $1 >>/tmp/starts\n"+alice.Read("train.sh"))
	alice.WithReleased().OK("batch", "sweep.toml")
	must(t, os.RemoveAll(alice.Path("results/sweep/n=1")))
	withValues(alice, "1, 2")
	alice.OK("batch", "sweep.toml").Says("2 done").Omits("mixed")
	equal(t, "starts", host.Run(t, "root", "cat /tmp/starts"), "1\n2")
	equal(t, "the first result", alice.Read("results/sweep/n=1/model"), "released\n")
}

func TestCancelStopsOnlyTheNamedHosts(t *testing.T) {
	hosts := startHosts(t, 3)
	alice := newProject(newUser(t, hosts...), "project")
	alice.Write("s.toml", "command = 'sleep 7120'\n[matrix]\nn = [1, 2, 3]\n")
	states := func() (all []string) {
		for _, host := range hosts {
			for _, task := range user.Decode[document](alice.Fleet("batch", "s.toml", "--status", "--json")).Tasks {
				if task.Host == host.Name {
					all = append(all, task.State)
				}
			}
		}
		return all
	}
	alice.OK("batch", "s.toml", "--detach")
	user.Eventually(t, "all tasks run", func() bool { return strings.Join(states(), " ") == "running running running" })
	alice.Fleet("on", hosts[1].Name, "batch", "s.toml", "--fresh").Exits(2).Says(hosts[0].Name, hosts[2].Name)
	alice.OK("on", hosts[1].Name, "batch", "s.toml", "--cancel").Says("go on", hosts[2].Name)
	equal(t, "tasks", states(), "[running stopped running]")
	alice.OK("batch", "s.toml", "--cancel")
	equal(t, "tasks", states(), "[stopped stopped stopped]")
}
