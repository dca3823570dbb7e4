//go:build linux

// Package run_test runs the built fleet's run, top and ranking against lab hosts.
package run_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

// newProject turns the CPU limit off, since all lab hosts show the load of the tests.
func newProject(t *testing.T, login string, hosts ...*lab.Host) *user.User {
	t.Helper()
	u := user.New(t, login)
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	u.Write("fleet.toml", "default = '"+strings.Join(names, ",")+"'\n[limits]\ncpu = 100\n[deploy]\noutputs = ['ckpt']\n")
	return u
}

type document struct {
	Hosts []struct {
		Host, Status string
		Rank         int
		PassedOver   string `json:"passed_over"`
		Jobs         []struct {
			Name, Kind, State, User string
			ExitCode                *int `json:"exit_code"`
			GPUs                    []int
			Node                    struct{ Rank int }
		}
	}
}

var equal = user.Equal

func processes(t *testing.T, host *lab.Host, pattern string) string {
	t.Helper()
	return host.Run(t, "root", "pgrep -c -f '^"+pattern+"' || :")
}

func TestABareJobGetsItsCardsItsProjectAndItsCode(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{2, 1, 0}, Shell: "fish"})[0]
	host.StartProcess(t, "bob", 0, "python", 500)
	alice := newProject(t, "alice", host)
	alice.Write("src/data.txt", "uploaded\n")
	alice.Write(".env", "KEY='a $ecret-42'\nOVER=file\n")

	result := alice.Fleet("run", "--gpus", "2", "-e", "OVER=flag", "-e", "CUDA_DEVICE_ORDER=FASTEST_FIRST", "--", `echo "$CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER $KEY $OVER"; cat src/data.txt; ls -A; yes | head -n 1
		echo model >ckpt/m; echo note >src/note; exit 3`).Exits(3)
	equal(t, "output", result.Stdout, "1,2 PCI_BUS_ID a $ecret-42 flag\nuploaded\nckpt\nfleet.toml\nsrc\ny\n")
	equal(t, "an argument list", alice.OK("run", "--", "printf", "%s|", "a b", "$(id)", "").Stdout, "a b|$(id)||")
	alice.Fleet("run", "--", "python -c print(1)").Exits(2).Says("syntax error").Omits("ecret")
	equal(t, "files with the secret", host.Run(t, "root", "grep -rlF --exclude=log ecret-42 /home/alice/.fleet /var/tmp /tmp || :"), "")

	alice.OK("clean").Says("removed 3 ended jobs")
	alice.OK("fetch").Says("fetched 2 files")
	notes, _ := filepath.Glob(alice.Path("results/*/deploy-*/src/note"))
	equal(t, "results", fmt.Sprint(alice.Read("results/"+host.Name+"/ckpt/m"), len(notes)), "model\n1")

	alice.Dir = alice.Path("src")
	equal(t, "from a subfolder", alice.OK("run", "--no-gpu", "--", `echo "[$CUDA_VISIBLE_DEVICES]" *`).Stdout, "[] data.txt\n")
	outside := user.New(t, "bob")
	outside.Write("private", "x")
	outside.Write("../.config/fleet/fleet.toml", "[limits]\ncpu = 100\n")
	equal(t, "outside a project", outside.OK("on", host.Name, "run", "--", "pwd; find . -name private").Says("nothing is uploaded").Stdout, "/home/bob\n")
	alice.Fleet("run", "--", "no-such-program").Exits(127)
}

func TestALargeUploadStopsFirst(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", host)
	alice.Write("datasets/big", "")
	if err := os.Truncate(alice.Path("datasets/big"), 1_100_000_000); err != nil {
		t.Fatal(err)
	}
	alice.Fleet("run", "--", "true").Exits(2).Says("1100.0 MB  datasets", ".fleetignore")
	equal(t, "logins", strings.Count(host.SSHLog(t), "Accepted"), "0")
	alice.Write(".fleetignore", "datasets\n")
	alice.OK("run", "--", "true")
}

func TestStopEndsTheWholeTreeAndFreesTheCard(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	alice, bob := newProject(t, "alice", host), newProject(t, "bob", host)
	alice.OK("run", "-d", "--name", "tree", "--", `setsid sleep 7001 & (env -i sleep 7001 &); timeout 7001 sleep 7001 & env -i setsid sleep 7001 &
		sh -c 'trap "sleep 1; echo saved; exit" TERM; echo up; while :; do sleep 0.1; done'`).Says("started tree")
	bob.OK("run", "-d", "--", "sleep", "7002")
	user.Eventually(t, "the tree has grown", func() bool { return processes(t, host, "sleep 7001") == "4" })
	alice.OK("free").Says("0 of 2 GPUs free", "bob_run_sleep_1", "tree")
	alice.Fleet("run", "--", "true").Exits(4).Says("no free GPU (2 busy)", "--wait")
	alice.Fleet("run", "-d", "--no-gpu", "--name", "tree", "--", "true").Exits(1).Says("another --name")
	alice.OK("ps", "--all-users").Says("bob_run_sleep_1")
	alice.Fleet("kill", "bob_*", "--all-users", "-y").Exits(1).Says("another login")

	alice.OK("stop", "tree")
	equal(t, "processes", processes(t, host, "sleep 7001")+processes(t, host, "sleep 7002"), "01")
	alice.OK("logs", "tree").Says("saved")
	equal(t, "state", user.Decode[document](alice.OK("ps", "--json")).Hosts[0].Jobs[0].State, "stopped")

	alice.OK("run", "--", "setsid sleep 7003 & echo left behind").Says("ended what the command left running")
	alice.Fleet("run", "--timeout", "1", "--", "sleep 7003").Exits(124).Says("time-out")
	alice.Start("run", "--", "echo up; sleep 7003").Await("up\n").Signal(syscall.SIGINT).Wait().Exits(130)
	equal(t, "left by an end, a time-out and Ctrl-C", processes(t, host, "sleep 7003"), "0")
	alice.Fleet("run", "-d", "--", "echo oops; exit 9").Exits(1).Says("died at once", "oops")

	waiting := alice.Start("run", "--wait", "--gpus", "2", "--", "echo got them").Await("wait:")
	bob.OK("kill", "run")
	waiting.Wait().Exits(0).Says("got them")
	alice.Fleet("run", "--wait", "--gpus", "3", "--", "true").Exits(4).Says("even if idle")
}

func TestAJobOutlivesItsClientAndItsSupervisor(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 1})[0]
	alice := newProject(t, "alice", host)
	client := alice.Start("run", "--name", "long", "--", "echo first; until [ -e /tmp/go ]; do sleep 0.1; done; printf last; exit 5").Await("first")
	host.Run(t, "root", "kill -KILL $(pgrep -u alice -f '^sshd:')")
	client.Wait().Exits(125).Says("attach long")

	following := alice.Start("logs", "-f", "long").Await("first")
	host.Run(t, "root", "kill -KILL $(pgrep -u alice -f '^fleet-helper --helper supervise')")
	alice.OK("free").Says("0 of 1 GPU free")
	host.Run(t, "root", "touch /tmp/go")
	following.Wait().Exits(0).Says("last")
	job := user.Decode[document](alice.OK("ps", "--json")).Hosts[0].Jobs[0]
	equal(t, "job", fmt.Sprintln(job.Kind, job.State, *job.ExitCode, job.GPUs), "process failed 5 [0]\n")

	// With all that holds the lock gone, the job's session still holds the card.
	alice.Start("run", "--name", "orphan", "--", "echo up; sleep 7004").Await("up\n").Signal(syscall.SIGTERM).Wait().Exits(130).Says("orphan goes on")
	host.Run(t, "root", "kill -KILL $(pgrep -u alice -f '^fleet-helper --helper supervise') $(pgrep -u alice -f ' fleet-job ')")
	newProject(t, "bob", host).OK("free").Says("0 of 1 GPU free")
	alice.OK("kill", "orphan")
	alice.OK("free").Says("1 of 1 GPU free")

	host.Run(t, "root", "mkdir -p /etc/systemd; echo KillUserProcesses=yes >/etc/systemd/logind.conf")
	alice.Fleet("run", "--", "true").Exits(125).Says("enable-linger")
}

func TestInAnImageAndInAService(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{Minors: []int{1, 0}, Docker: true, Compose: lab.ComposePlugin, DefaultRuntimeNvidia: true})[0]
	noDocker := lab.Start(t, lab.HostSpec{GPUs: 8})[0]
	alice := newProject(t, "alice", noDocker, host)
	alice.Write("data.txt", "uploaded\n")
	alice.Write("docker/compose.yaml", "services:\n  train:\n    image: lab/cuda\n    init: true\n    environment: [WHERE=service]\n")

	result := alice.Fleet("run", "--image", "lab/cuda", "--", "cat data.txt; ls /dev | grep 'nvidia[0-9]'; echo m >ckpt/m; echo err >&2; exit 4").Exits(4)
	equal(t, "in an image", result.Stdout, "uploaded\nnvidia1\n")
	result.Says("err\n")
	equal(t, "in a service", alice.Fleet("run", "--service", "train", "--gpu-ids", "1", "--", "echo $WHERE /dev/nvidia?; exit 6").Exits(6).Stdout, "service /dev/nvidia0\n")
	alice.Fleet("run", "--image", "lab/cuda", "--timeout", "2", "--", "sleep", "7005").Exits(124)
	alice.Fleet("run", "--image", "lab/cuda", "--", "no-such-program").Exits(127)
	alice.Fleet("run", "--image", "lab/cuda", "--volume", "/nowhere:/x", "--", "true").Exits(125).Says("/nowhere")
	alice.Fleet("on", noDocker.Name, "run", "--image", "lab/cuda").Exits(125).Says("no Docker is installed")
	alice.OK("fetch").Says("fetched 1 file")
	alice.OK("free").Says("10 of 10 GPUs free")
}

func TestRankingChoosesAndExplains(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 4}, lab.HostSpec{GPUs: 8}, lab.HostSpec{}, lab.HostSpec{GPUs: 1})
	for i, available := range []int{500, 900, 100, 900, 900} {
		hosts[i].Run(t, "root", fmt.Sprintf(`printf 'MemTotal: 1000 kB\nMemAvailable: %d kB\n' >/run/meminfo; mount --bind /run/meminfo /proc/meminfo
			echo 'cpu  1 1 1 1' >/run/stat; mount --bind /run/stat /proc/stat`, available))
	}
	hosts[4].StartProcess(t, "bob", 0, "python", 500)
	alice := newProject(t, "alice", hosts...)
	var got []string
	for _, host := range user.Decode[document](alice.OK("availability", "--rank", "--json")).Hosts {
		got = append(got, fmt.Sprint(host.Host, " ", host.Rank, " ", host.PassedOver))
	}
	equal(t, "ranking", strings.Join(got, "\n"), fmt.Sprintf("%s 1 \n%s 2 \n%s 0 memory use 90 %% is past the limit of 80 %%\n%s 0 no GPUs\n%s 0 no free GPU (1 busy)",
		hosts[1].Name, hosts[0].Name, hosts[2].Name, hosts[3].Name, hosts[4].Name))
	alice.OK("run", "--dry-run", "--", "touch /tmp/ran").Says("would start", hosts[1].Name)
	equal(t, "host", alice.OK("run", "--", "test ! -e /tmp/ran && uname -n").Stdout, hosts[1].Name+"\n")
	hosts[1].Run(t, "root", "rm -r /home/alice/.fleet; touch /home/alice/.fleet")
	equal(t, "host, when the best cannot take the upload", alice.OK("run", "--", "uname -n").Says("set remote_dir").Stdout, hosts[0].Name+"\n")
	alice.Fleet("run", "--gpus", "5", "--", "true").Exits(4).Says("no 5 free GPUs (4 free)", "memory use 90 %", hosts[3].Name+": no GPUs")
}

func TestTopKeepsItsConnectionsAndWinsAHostBack(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 2}, lab.HostSpec{GPUs: 1})
	alice := newProject(t, "alice", hosts...)
	top := alice.OnTerminal("top", "--interval", "100ms", "--connect-timeout", "4").Await("3 of 3 GPUs free")
	shows := func(text string) {
		t.Helper()
		user.Eventually(t, "top shows "+text, func() bool {
			frames := strings.Split(top.Output(), "\x1b[H")
			return strings.Contains(frames[len(frames)-1], text)
		})
	}
	hosts[0].StartProcess(t, "bob", 1, "python", 2048)
	shows("python (pid")
	hosts[1].Cut(t)
	shows("1 of 3 GPUs free; 1 host stale")
	hosts[1].Mend(t)
	shows("2 of 3 GPUs free")
	top.Type("q").Wait().Exits(0).Says("\x1b[?1049l")
	equal(t, "logins to the host that stayed", strings.Count(hosts[0].SSHLog(t), "Accepted publickey"), "1")

	equal(t, "tables in a pipe", strings.Count(alice.OK("top", "-n", "2", "--interval", "100ms").Omits("\x1b").Stdout, "2 of 3 GPUs free"), "2")
}

func TestBareJobsNeedNoRightToUseDocker(t *testing.T) {
	t.Parallel()
	carol := newProject(t, "carol", lab.Start(t, lab.HostSpec{GPUs: 1, Docker: true})...)
	carol.OK("run", "-d", "--", "echo m >ckpt/m; echo saved; sleep 7006")
	carol.AwaitLog("run", "| saved")
	carol.OK("ps").Says("running").Omits("Docker")
	carol.OK("ps", "--all-users").Says("running", "containers are not listed")
	carol.OK("stop", "run")
	carol.OK("fetch").Says("fetched 1 file")
	carol.OK("clean").Says("removed 1 ended job")
}
