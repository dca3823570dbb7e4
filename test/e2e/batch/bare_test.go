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

func TestTheSweepExampleRunsAndResumes(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 1, Shell: "tcsh"})
	alice := newProject(t, "alice", "", hosts...)
	alice.CopyExample("sweep")
	alice.Write("b.toml", alice.Read("sweep.toml"))

	alice.OK("batch", "b.toml", "--dry-run").Says("python3 train.py --lr 0.001 --seed 2", hosts[1].Name, "6 pending")
	equal(t, "after a dry run", hosts[0].Run(t, "alice", "ls -d .fleet 2>/dev/null || :"), "")

	alice.OnTerminal("batch", "b.toml").Wait().Exits(0).Says("6 done", "results/b", "█")
	first := batch(alice, 0)
	equal(t, "after a resume", first.states(), "d1 d1 d1 d1 d1 d1")
	equal(t, "log", strings.Contains(alice.Read("results/b/lr=0.01,seed=2/fleet.log"), fmt.Sprintln("cards:", first.Tasks[3].GPUs[0])), "true")
	equal(t, "FLEET_OUT", strings.Contains(alice.Read("results/b/lr=0.01,seed=2/metrics.json"), `"lr": 0.01, "seed": 2`), "true")
	equal(t, "outputs", alice.Read("results/b/lr=0.1,seed=1/ckpt/weight.txt")[:4], "2.99")

	alice.Write("b.toml", strings.Replace(alice.Read("b.toml"), "0.001", "0.5", 1))
	alice.Write("train.py", alice.Read("train.py")+"# edited\n")
	alice.OK("batch", "b.toml", "--mix").Says("done    lr=0.5,seed=1").Omits("lr=0.1,")
	equal(t, "an unchanged task's job", batch(alice, 0).Tasks[0].ID, first.Tasks[0].ID)

	if err := os.RemoveAll(alice.Path("results")); err != nil {
		t.Fatal(err)
	}
	equal(t, "after results/ was removed", batch(alice, 0).Tasks[0].ID, first.Tasks[0].ID)
	alice.OK("clean", "--results", "--yes")
	equal(t, "after clean", batch(alice, 0).Tasks[0].ID, first.Tasks[0].ID)
	equal(t, "--fresh runs it again", batch(alice, 0, "--fresh").Tasks[0].ID != first.Tasks[0].ID, "true")
	alice.Read("results/b/.fleet/earlier/lr=0.1,seed=1." + first.Tasks[0].ID + "/metrics.json")
}

func TestValuesStayText(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{})[0]
	values := []string{"lr0.01", "a b", "$(cd;touch ran)", `it's "so" \ ;*`, "../up", "{v}", "two\nlines", ""}
	list := ""
	for _, value := range values {
		list += fmt.Sprintf("%q, ", value)
	}
	alice := newProject(t, "alice", `gpus = 0
slots = 4
command = '''mkdir -p o/x; echo kept >"o/x/f{v}" || :; echo no >o/x/fother
printf '%s|' {v} "{v}" '{v}' "$(printf %s {v})" "$V" >"$FLEET_OUT/got" '''
env = { V = "$HOME:$$:{v}" }
outputs = ["o/x/f{v}"]
[args]
k = "{v}"
[matrix]
v = [`+list+"]\n", host)
	for i, task := range batch(alice, 0).Tasks {
		v := values[i]
		equal(t, "the folder", filepath.Dir(task.Results), alice.Path("results/b"))
		folder := "results/b/" + filepath.Base(task.Results)
		equal(t, "words", alice.Read(folder+"/got"), strings.Repeat(v+"|", 4)+"/home/alice:$:"+v+"|-k|"+v+"|")
		outputs, _ := os.ReadDir(alice.Path(folder + "/o/x"))
		if v != "../up" {
			equal(t, "outputs", outputs, "[- f"+v+"]")
		}
	}
	equal(t, "a value that ran", host.Run(t, "root", "ls /home/alice/ran 2>/dev/null || :"), "")
}

func TestFailuresRetriesAndTimeouts(t *testing.T) {
	t.Parallel()
	alice := newProject(t, "alice", `retries = 1
[[task]]
name = "bad"
command = "sh job.sh"
[[task]]
name = "flaky"
command = "! mkdir /tmp/flaky"
[[task]]
name = "slow"
command = "sleep 3600"
timeout = "1s"
[[task]]
command = "cat in.txt"
workdir = "data"
inputs = ["data/*.txt"]
`, withOtherTools(t, lab.Start(t, lab.HostSpec{GPUs: 2})[0]))
	alice.Write("job.sh", "echo out of memory >&2; exit 7")
	alice.Write("data/in.txt", "one\n")
	alice.Write(".fleetignore", "data\n")
	alice.Fleet("batch", "b.toml").Exits(1).Says("exit code 7, attempt 2\n  | out of memory", "exit code 124", "time-out", "2 of 4 tasks", "--retry-failed")
	equal(t, "a resume", batch(alice, 1).states(), "f2 d2 f2 d1")

	alice.Write("job.sh", "true")
	alice.Write("data/in.txt", "two\n")
	equal(t, "--retry-failed", batch(alice, 1, "--retry-failed", "--mix").states(), "d3 d2 f4 d1")
	equal(t, "a changed input", alice.Read("results/b/task4/fleet.log"), "two\n")
}

func TestModulesSourceAndSecrets(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	host.Run(t, "alice", `echo 'cd /; module() { echo "module $*"; PATH=/opt/$2:$PATH; CUDA_VISIBLE_DEVICES=0,1; [ "$2" != none ]; }' >.bash_profile; echo 'export FROM=$1' >env.sh`)
	file := `command = 'echo $FROM ${PATH%%:/usr*} $CUDA_VISIBLE_DEVICES ${#TOKEN}${#KEY} $(cat here); echo mine >stray; ls .env'
module_purge = true
module_unload = ["old"]
modules = ["cuda/12"]
source = ["~/env.sh venv"]
env = { PATH = "/mine:$PATH", TOKEN = "hunter2hunter2" }
`
	alice := newProject(t, "alice", file, host)
	alice.Write("here", "in-place")
	alice.Write(".env", "KEY=hunter2hunter2")
	batch(alice, 1)
	log := strings.Split(alice.Read("results/b/b/fleet.log"), "\n")
	equal(t, "log", log[:4], "[module purge module unload old module load cuda/12 venv /mine:/opt/cuda/12:/opt/old:/opt/ 0 1414 in-place]")
	equal(t, "files with the secret", host.FilesHolding(t, "hunter2"), "")
	equal(t, "what is kept of the working folder", host.Run(t, "alice", "ls .fleet/*/v1/projects/*/*/outputs/batch-b/*.work"), "stray")

	alice.Write("b.toml", strings.Replace(file, "cuda/12", "none", 1))
	alice.Fleet("batch", "b.toml").Exits(1).Says("module load none").Omits("venv")
}

func TestJobCommandsWorkOnTasks(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	alice := newProject(t, "alice", "retries = 1\n"+gated+numbers(5), host)
	alice.OK("batch", "b.toml", "--detach").Says("go on")
	awaitStarts(t, host, 2)
	alice.OK("ps").Says("alice_b_n1", "alice_b_n2", "3_waiting", "2 running, 1 pending")
	user.Eventually(t, "logs shows both", func() bool { return strings.Count(alice.OK("logs", "b").Stdout, "| up") == 2 })
	alice.OK("clean")

	alice.OK("stop", "alice_b_n1")
	awaitStarts(t, host, 3)
	awaitRecord(t, alice, 0)
	equal(t, "after one was stopped", status(alice).states(), "s1 r1 r1 p0 p0")
	alice.OK("kill", "b")
	equal(t, "after all were killed", status(alice).states(), "s1 s1 s1 s0 s0")
	alice.OK("free").Says("2 of 2 GPUs free")

	batch(alice, 0, "--detach")
	awaitStarts(t, host, 5)
	equal(t, "--cancel", batch(alice, 0, "--cancel").states(), "s1 s1 s1 s1 s1")
	host.Run(t, "root", "touch /tmp/go")
	equal(t, "--retry-failed", batch(alice, 0, "--retry-failed").states(), "d2 d2 d2 d2 d2")
	alice.OK("fetch", "b").Says("10 logs")
	alice.OK("clean").Says("10 ended jobs")
}

func TestOutputsBehindALinkAreCopiedAndAFailedCleanupIsTold(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{})[0]
	alice := newProject(t, "alice", `gpus = 0
command = 'mkdir ~/scratch; ln -s ~/scratch ckpt; echo w >ckpt/w; ln -s w ckpt/last; mkdir o; echo e >o/epoch; ln -s epoch o/last'
outputs = ['ckpt/*', 'o/*']
cleanup = 'rmdir scratch'`, host)
	alice.OK("batch", "b.toml").Says("cleanup failed with exit code 1", "not empty")
	equal(t, "at home", alice.Read("results/b/b/ckpt/w")+alice.Read("results/b/b/ckpt/last"), "w\nw\n")
	equal(t, "a link to another output", alice.Read("results/b/b/o/last"), "e\n")
	equal(t, "on the host", host.Run(t, "alice", "cat scratch/last"), "w")
}

func TestWhatIsNotUploaded(t *testing.T) {
	t.Parallel()
	alice := newProject(t, "alice", "gpus = 0\ninputs = ['wanted']\ncommand = 'ls -A'", lab.Start(t, lab.HostSpec{})...)
	alice.Write("wanted", "")
	alice.Write("data/large", strings.Repeat("x", 3<<20))
	alice.Fleet("batch", "b.toml", "--max-upload", "1M").Exits(2).Says("3.1 MB  data")
	alice.Env = []string{"HOME=" + alice.Dir}
	alice.OK("batch", "b.toml").Says("your home folder")
	equal(t, "of a home", alice.Read("results/b/b/fleet.log"), "wanted\n")
}

func TestLocalNeedsNoSSH(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	out := host.Run(t, "alice", `set -e; mkdir p; cd p; printf '`+noLimits+`' >fleet.toml; printf 'command = "echo {n}"`+numbers(2)+`' >b.toml
		`+lab.Fleet(t)+` batch b.toml 2>/dev/null | cut -d ';' -f 1,2; cat results/b/*/fleet.log`)
	equal(t, "output", out, "b: 2 done; results are in results/b\n1\n2")
}

func TestEachRemoteRunsWhereTheFolderIs(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 4}, lab.HostSpec{GPUs: 1})
	hosts[0].Run(t, "alice", "mkdir -p d/fold1; touch d/fold9")
	hosts[1].Run(t, "alice", "mkdir -p 'd/fold 2' d/fold3 d/fold4")
	alice := newProject(t, "alice", "each_remote = '~/d/fold*'\ncommand = 'cd {dir} && echo {name}'", hosts...)
	equal(t, "tasks", batch(alice, 0).states(), "d1 d1 d1 d1")
	equal(t, "log", alice.Read("results/b/fold 2/fleet.log"), "fold 2\n")

	alice.Write("b.toml", "gpu_model = 'H100'\ncommand = 'true'")
	alice.Fleet("batch", "b.toml").Exits(4).Says("no host has the cards", hosts[1].Name+": 0 of its GPUs")
}
