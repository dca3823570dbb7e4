//go:build linux

package batch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

const password = "hunter2-of-the-file"

func machineJSON(batchType string, host *lab.Host) string {
	return fmt.Sprintf(`{"batch_type": %q, "context_type": "SSHContext", "local_root": "./", "remote_root": "/home/alice/my scratch", "retry_count": 0,
		"remote_profile": {"hostname": %q, "username": "alice", "port": 22, "password": %q}}`, batchType, host.Name, password)
}

const (
	awkwardResources = `{"_comment1": "x", "number_node": 1, "cpu_per_node": 2, "gpu_per_node": 2, "group_size": 5, "para_deg": 2,
		"strategy": {"if_cuda_multi_devices": true}, "custom_flags": ["#SBATCH --comment=dp", "FROM_FLAG=flag"],
		"module_purge": true, "module_list": ["tool/1"], "source_list": ["'./set up.sh' 'an argument'"],
		"envs": {"PATH": "/opt/my tools:$PATH", "TWO": ["first", "$TWO and it's second"], "N": 1.5, "CUDA_VISIBLE_DEVICES": "7"}}`
	awkwardTasks = `[
		{"command": "test -d 'empty one' && mkdir out && for i in $(seq 150); do cat 'in put' ../model >\"out/r $i.txt\"; done; echo a >>../summary # all of them",
		 "task_work_path": "task [a]/", "forward_files": ["in *", "empty one"], "backward_files": ["out/*.txt"]},
		{"command": "echo \"$TOOL|$SOURCED|$FROM_FLAG|${PATH%%:*}|$TWO|$N|$DPDISPATCHER_GPU_PER_NODE\"; echo $CUDA_VISIBLE_DEVICES >&2; echo more >>state; echo b >>../summary",
		 "task_work_path": "b", "forward_files": ["state"], "backward_files": ["my log", "err", "state", "never"], "outlog": "my log"}]`
)

func awkwardSubmission(t *testing.T, machine string) *user.User {
	t.Helper()
	u := user.New(t, "alice")
	u.Write("fleet.toml", noLimits)
	u.Write("work base/job.json", `{"work_base": "work base", "forward_common_files": ["*.*", "model"], "backward_common_files": ["summary"],
		"machine": `+machine+`, "resources": `+awkwardResources+`, "task_list": `+awkwardTasks+`}`)
	for name, text := range map[string]string{"set up.sh": "SOURCED=$1", "task [a]/in put": "input ", "task [a]/empty one/x": "", "b/state": "start\n", "../real model": "linked"} {
		u.Write("work base/"+name, text)
	}
	if err := os.Remove(u.Path("work base/task [a]/empty one/x")); err != nil {
		t.Fatal(err)
	} else if err := os.Symlink("../real model", u.Path("work base/model")); err != nil {
		t.Fatal(err)
	}
	return u
}

// comesBackWhole returns the cards that the second task saw.
func comesBackWhole(t *testing.T, u *user.User, host *lab.Host) string {
	t.Helper()
	u.OK("batch", "work base/job.json").Says("b has not written its backward file b/never", "job.json may hold a secret", "2 done").Omits(password)
	results, _ := os.ReadDir(u.Path("work base/task [a]/out"))
	equal(t, "result files", len(results), "150")
	equal(t, "the last of them", u.Read("work base/task [a]/out/r 150.txt"), "input linked")
	equal(t, "the environment", u.Read("work base/b/my log"), "one|an argument|flag|/opt/my tools|first and it's second|1.5|2\n")
	equal(t, "the common file's lines", len(strings.Fields(u.Read("work base/summary"))), "2")
	replaced, _ := filepath.Glob(u.Path("results/*/.fleet/earlier/replaced.*/b/state"))
	equal(t, "copies of the file that a result replaced", len(replaced), "1")
	equal(t, "files with the password", host.Run(t, "root", "grep -rlsF -D skip "+password+" /home /tmp /var/tmp /var/log /run/slurm || :"), "")

	u.OK("batch", "work base/job.json")
	equal(t, "a file that goes both ways, after a resume", u.Read("work base/b/state"), "start\nmore\n")
	u.OK("ps", "--machine", "work base/job.json").Says("2 done")
	return strings.TrimSpace(u.Read("work base/b/err"))
}

func TestADpdispatcherJobComesBackWholeFromAShell(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	addModule(t, host)
	host.StartProcess(t, "bob", 0, "python", 8000)
	alice := awkwardSubmission(t, machineJSON("Shell", host))
	equal(t, "the card, with the first one busy", comesBackWhole(t, alice, host), "1")

	// A changed input runs its task again, with its files, although clean has been at the first folder.
	alice.OK("clean", "--machine", "work base/job.json")
	alice.Write("work base/task [a]/in put", "changed ")
	alice.OK("batch", "work base/job.json").Says("ran in 2 folders")
	equal(t, "the new result, and the other task's", alice.Read("work base/task [a]/out/r 1.txt")+alice.Read("work base/b/state"), "changed linkedstart\nmore\n")
}

func TestADpdispatcherJobComesBackWholeFromSlurm(t *testing.T) {
	c := startCluster(t, lab.ClusterSpec{Nodes: 1, GPUs: 1})
	equal(t, "the card", comesBackWhole(t, awkwardSubmission(t, machineJSON("slurm", c.Login)), c.Login), "0")
}

func TestDpdispatchersLocalContextsAndFailures(t *testing.T) {
	t.Parallel()
	lab.Require(t)
	alice := user.New(t, "alice")
	alice.Write("fleet.toml", noLimits)
	alice.Write("a/in", "1")
	alice.Write("tasks.json", `{"command": "pwd >where; echo broke >&2; test -z \"$FAIL\"", "task_work_path": "a", "forward_files": ["in"], "backward_files": ["where"]}`)
	run := func(context, resources string) user.Result {
		alice.Write("m.json", `{"machine": {"batch_type": "shell", "local_root": ".", "remote_root": "far", "retry_count": 0, "context_type": "`+context+`"}}`)
		alice.Write("r.json", `{"group_size": 1`+resources+`}`)
		return alice.Fleet("batch", "--machine", "m.json", "--resources", "r.json", "--tasks", "tasks.json", "--fresh")
	}
	run("local", `, "envs": {"FAIL": 1}`).Exits(1).Says("broke", "--machine m.json --resources r.json --tasks tasks.json --retry-failed")
	run("local", `, "source_list": ["./absent.sh"]`).Exits(1).Says("absent.sh")
	run("local", `, "module_list": ["absent/1"]`).Exits(1).Says("absent/1")
	if _, err := os.Stat(alice.Path("a/where")); err == nil {
		t.Error("a failed task's file was put in its folder")
	}
	run("LocalContext", "").Exits(0)
	equal(t, "it ran below remote_root", strings.HasPrefix(alice.Read("a/where"), alice.Path("far")+"/"), "true")

	run("LazyLocalContext", "").Exits(0)
	alice.OK("clean", "--results", "--yes", "--machine", "m.json")
	equal(t, "in place, after clean", alice.Read("a/where")+alice.Read("a/in")+alice.Read("a/err"), alice.Path("a")+"\n1broke\n")
}

func TestTasksThatShareAFolderComeBackWholeAndOnlyOnce(t *testing.T) {
	t.Parallel()
	lab.Require(t)
	alice := user.New(t, "alice")
	alice.Write("fleet.toml", noLimits)
	alice.Write("data/in", "1")
	const submission = `{"machine": {"batch_type": "Shell", "context_type": "local", "local_root": ".", "remote_root": "../far"},
		"resources": {"group_size": 0, "para_deg": 2, "queue_name": "one", "append_script": ["false"]}, "forward_common_files": ["data"], "task_list": [
		{"task_work_path": "data", "backward_files": ["*.out", "ck"], "command":
		 "echo a >>~/runs; echo half >a.out; until ls ../../../../outputs/*/data.2.*/data/a.out; do sleep 0.1; done; echo whole >>a.out; mkdir ck; ln -s ../in ck/best"},
		{"task_work_path": "data", "backward_files": ["*.out"], "command": "echo b >>~/runs; until [ -s a.out ]; do sleep 0.1; done"}]}`
	alice.Write("s.json", submission)
	alice.OK("batch", "s.json", "--detach")
	user.Eventually(t, "both are done", func() bool { return strings.Contains(alice.Fleet("batch", "s.json", "--status").Stdout, "2 done") })
	alice.OK("batch", "s.json")
	equal(t, "a file that one task copied while the other wrote it, and a link", alice.Read("data/a.out")+alice.Read("data/ck/best"), "half\nwhole\n1")
	alice.Write("s.json", strings.Replace(submission, `"one"`, `"another"`, 1))
	alice.OK("batch", "s.json")
	equal(t, "runs", len(strings.Fields(alice.Read("../runs"))), "2")

	alice.Fleet("run", "--machine", "s.json", "--", "true").Exits(2).Says("--machine goes with")
	alice.Write("other.json", `{"work_base": "data", "task_list": []}`)
	alice.Fleet("batch", "--machine", "s.json", "--tasks", "s.json", "--tasks", "other.json").Exits(2).Says("work_base is not that of")
}
