//go:build linux

package batch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestTheFoldsExample(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{1, 0}, Docker: true})[0]
	alice := newProject(t, "alice", "", host)
	alice.CopyExample("folds")
	ran := alice.OK("batch", "folds.toml", "-v").Says("3 done")
	equal(t, "builds", strings.Count(ran.Stderr, "Successfully built"), "1")
	equal(t, "flags", alice.Read("results/folds/fold2/fleet.log"),
		`{"fold": "fold2", "features": ["t1", "flair"], "iterations": 20, "use_pytorch": true, "nonthreaded": false, "whiten": false}`+"\n")
	equal(t, "score", alice.Read("results/folds/fold1/score.json"), `{"error": 1.0}`)
	equal(t, "the cache", host.Run(t, "alice", "ls .cache"), "")
	alice.OK("ps").Says("alice_folds_fold3", "3 done")
	alice.OK("logs", "folds").Says(`"fold": "fold3"`)
	alice.OK("clean").Says("3 ended jobs")

	alice.Write("docker/Dockerfile", "FROM python:3-slim\nRUN echo no such package; exit 1\n")
	alice.Fleet("batch", "folds.toml", "--fresh").Exits(1).Says("the build of docker failed", "no such package")
}

const containerTasks = `command = '''ls /dev | grep "^nvidia[0-9]"; echo "$WHO" {v} "$(cat code)"; umask 077; mkdir o; echo private >o/f
[ {v} != hang ] || sleep 3600; [ {v} != fail ]'''
outputs = ["o"]
env = { WHO = "$USER's {v}", TOKEN = "hunter2hunter2" }
[matrix]
v = ["$(x) y", "fail", "hang"]
`

func checkContainerTasks(t *testing.T, host *lab.Host, alice *user.User) {
	alice.Write("code", "frozen")
	batch(alice, 0, "--detach")
	alice.Write("code", "edited")
	user.Eventually(t, "the last task runs", func() bool {
		return status(alice).states() == "d1 f1 r1" && strings.Contains(alice.OK("logs", "b").Stdout, "hang frozen")
	})
	alice.OK("kill", "b")
	result := batch(alice, 1)
	equal(t, "tasks", result.states(), "d1 f1 s1")
	first := result.Tasks[0]
	equal(t, "log", alice.Read("results/b/v=$(x) y/fleet.log"), fmt.Sprintf("nvidia%d\nalice's $(x) y $(x) y frozen\n", host.Minor(first.GPUs[0])))
	equal(t, "an output of root's", alice.Read("results/b/v=$(x) y/o/f"), "private\n")
	equal(t, "files with a secret", host.FilesHolding(t, "hunter2"), "")
}

func TestTasksInAnImage(t *testing.T) {
	t.Parallel()
	host := withOtherTools(t, lab.Start(t, lab.HostSpec{Minors: []int{1, 0}, Docker: true, DefaultRuntimeNvidia: true})[0])
	alice := newProject(t, "alice", "image = 'lab/cuda'\nuser = 'root'\nnetwork = 'none'\n"+containerTasks, host)
	checkContainerTasks(t, host, alice)

	alice.Write("b.toml", "image = 'lab/cuda'\ngpus = 0\ninit = true\ntimeout = 3\ncommand = 'ls /dev | grep -c nvidia; sleep 3600'")
	alice.Fleet("batch", "b.toml", "--fresh").Exits(1).Says("exit code 124\n  | 0\n", "time-out")
	alice.OK("ps").Says("124")
}

func TestTasksInAService(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]lab.ComposeKind{"compose1": lab.ComposeV1, "compose2": lab.ComposePlugin} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := lab.Start(t, lab.HostSpec{Minors: []int{1, 0}, Docker: true, Compose: kind})[0]
			alice := newProject(t, "alice", "service = 'train'\n"+containerTasks, host)
			alice.Write("docker/Dockerfile", "FROM lab/cuda\n")
			alice.Write(".env", "KEY=hunter2hunter2\n")
			alice.Write("docker/compose.yaml", `services:
  train:
    build: .
    env_file: .env
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}}}
`)
			checkContainerTasks(t, host, alice)
		})
	}
}

func TestAContainerOutlivesItsRunner(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})[0]
	alice := newProject(t, "alice", "image = 'lab/base'\nnetwork = 'none'\nvolumes = ['/tmp:/tmp']\n"+gated+numbers(2), host)
	batch(alice, 0, "--detach")
	awaitStarts(t, host, 1)
	host.Run(t, "root", "kill -KILL $(ps -eo pid=,args= | awk '/helper queu[e]-|docker wai[t]/ { print $1 }')")
	resume := alice.Start("batch", "b.toml", "--json").Await("running n=1")
	equal(t, "while the first runs", status(alice).states(), "r1 p0")
	host.Run(t, "root", "touch /tmp/go")
	equal(t, "tasks", user.Decode[document](resume.Wait().Exits(0)).states(), "d1 d1")
}
