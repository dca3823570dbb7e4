//go:build linux

package day_test

import (
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestMain(m *testing.M) { lab.Main(m) }

var equal = user.Equal

const composeFile = `services:
  dev:
    image: lab/cuda
    working_dir: /code
    volumes: ["./src:/code/src", "./conf:/code/conf:ro"]
`

// newProject turns the CPU limit off, since all lab hosts show the load of the tests.
func newProject(t *testing.T, login, name string, host *lab.Host) *user.User {
	u := user.New(t, login)
	u.Write("fleet.toml", fmt.Sprintf("project = %q\ndefault = %q\n[limits]\ncpu = 100\n", name, host.Name))
	u.Write("src/a.txt", "first\n")
	return u
}

// leave presses the keys that leave a job's terminal.
func leave(window *user.Window) *user.Window {
	return window.Press("Enter", "~", ".").Await("picks it up again").AwaitLast(user.Prompt)
}

func TestTerminals(t *testing.T) {
	t.Parallel()
	// ~/.bashrc leads to another card and folder, as people's do.
	host := lab.Start(t, lab.HostSpec{GPUs: 6, Docker: true, Compose: lab.ComposePlugin, RC: "export CUDA_VISIBLE_DEVICES=0; cd /tmp"})[0]
	for name, flags := range map[string]string{"bare": "", "image": "--image lab/cuda", "service": "--service dev"} {
		t.Run("a shell: "+name, func(t *testing.T) {
			t.Parallel()
			testShell(t, host, name, flags)
		})
	}
	t.Run("full screen", func(t *testing.T) {
		t.Parallel()
		testFullScreen(t, host)
	})
	for name, view := range map[string]fullScreenView{
		"a job": {command: "fleet run -t --no-gpu -- htop", shows: "F10Quit", modes: "1 1 0"},
		"top":   {command: "fleet top", shows: "q quits", modes: "1 0 0"},
	} {
		t.Run("killed in "+name, func(t *testing.T) {
			t.Parallel()
			testKilled(t, host, view)
		})
	}
	t.Run("within a job", func(t *testing.T) {
		t.Parallel()
		testWithinAJob(t, host)
	})
}

func testShell(t *testing.T, host *lab.Host, name, flags string) {
	alice := newProject(t, "alice", name, host)
	alice.Write("compose.yaml", composeFile)
	alice.Write("conf/c.txt", "first\n")
	window := alice.OpenWindow().Enter("fleet shell --name " + name + " " + flags + "; echo code=$?").Await("started " + name)
	window.Enter(`until [ "$(stty size)" = "30 100" ]; do sleep 0.1; done`) // Docker sets it just after the start
	window.Enter(`PS1='job''> '; clear; echo "[${CUDA_VISIBLE_DEVICES:-$NVIDIA_VISIBLE_DEVICES}]" = "[$([ -n "$CUDA_DEVICE_ORDER" ] && echo $FLEET_GPUS || echo $FLEET_GPU_UUIDS)]"; stty size`)
	window.Await("30 100\njob>")
	given, claimed, _ := strings.Cut(strings.Split(window.Screen(), "\n")[0], " = ")
	equal(t, "the shell's card", given, claimed)

	window.Enter(`printf '\033[31m%s\033[0m\n' red; until [ "$(stty size)" = "40 120" ]; do sleep 0.1; done; echo re'sized'`)
	window.Resize(120, 40).Await("resized")
	if screen := window.ScreenInColour(); !strings.Contains(screen, "\x1b[31mred") {
		t.Errorf("no colour in %q", screen)
	}
	window.Enter("sh -c 'echo sleep$((1)); exec sleep 600'").Await("sleep1").Press("C-z").Await("Stopped").AwaitLast("job>")
	window.Enter("kill -9 %1; sh -c 'echo sleep$((2)); exec sleep 600'").Await("sleep2").Press("C-c").AwaitLast("job>")

	pasted := strings.Repeat("~. and \x10 stay text, in a line of a long paste\n", 5000)
	window.Enter("stty -echo; echo pas'te'; md5sum; stty echo").Await("paste").Paste(pasted).Press("C-d")
	window.Await(fmt.Sprintf("%x", md5.Sum([]byte(pasted))))

	window.Enter("clear; echo theirs >src/b.txt; echo writ'ten'; until grep -q second src/a.txt; do sleep 0.1; done; cat conf/c.txt src/b*")
	window.Await("written")
	alice.Write("src/b.txt", "mine\n")
	alice.Write("conf/c.txt", "changed\n")
	window.Await("that version is now src/b.txt.host")
	alice.Write("src/a.txt", "second\n")
	window.Await("changed\nmine\ntheirs\n")

	leave(window).Await("code=0")
	alice.Write("src/a.txt", "third\n")
	window.Enter("clear; fleet attach " + name + "; echo code=$?").Await("changed\nmine\ntheirs\n")
	window.Enter("until grep third src/a.txt; do sleep 0.1; done; exit 7").Await("code=7")
	alice.OK("free").Omits(name)
	alice.OK("fetch", name).Says("fetched")
	kept, _ := filepath.Glob(alice.Path("results/*/deploy-*/src/*"))
	equal(t, "fetched of the shell's files", len(kept) == 1 && filepath.Base(kept[0]) == "b.txt.host", "true")
}

// screenModes asks tmux whether the alternate screen, the mouse and the cursor are on.
const screenModes = "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"

type fullScreenView struct{ command, shows, modes string }

func testKilled(t *testing.T, host *lab.Host, view fullScreenView) {
	alice := newProject(t, "alice", "killed", host)
	// With a slow stty, a line is lost if the screen comes back before the keyboard does.
	alice.Write("slow/stty", "#!/bin/sh\n[ \"$1\" = -g ] || sleep 1\nexec /bin/stty \"$@\"\n")
	window := alice.OpenWindow().Enter("chmod +x slow/stty; before=$(stty -g); PATH=$PWD/slow:$PATH " + view.command).Await(view.shows)
	equal(t, "modes in the view", window.Ask(screenModes), view.modes)

	window.KillFleet()
	user.Eventually(t, "the screen is restored after SIGKILL", func() bool { return window.Ask(screenModes) == "0 0 1" })
	window.Enter(`[ "$(stty -g)" = "$before" ]; echo restored=$?`).Await("restored=0")
}

func testFullScreen(t *testing.T, host *lab.Host) {
	alice := newProject(t, "alice", "screens", host)
	window := alice.OpenWindow().Enter("fleet run -t --no-gpu --name top -- htop").Await("F10Quit")
	window.KillFleet()
	user.Eventually(t, "the screen is restored after SIGKILL", func() bool { return window.Ask(screenModes) == "0 0 1" })

	window.Resize(120, 20).Enter("fleet attach top; echo code=$?").Await("F10Quit")
	equal(t, "modes after attach", window.Ask(screenModes), "1 1 0")
	window.Press("q").Await("code=0")

	window.Enter("clear; fleet run -t --no-gpu --name vi -- 'vim.tiny -N src/a.txt; cat src/a.txt'").Await("first")
	leave(window.Press("A", "!", "Escape").Await("first!"))
	window.Enter("clear; fleet attach vi; echo code=$?").Await("first!").Enter(":wq").Await("first!\ncode=0")

	window.Enter("clear; fleet run -t --no-gpu -- 'echo quick; exit 3'; echo code=$?").Await("quick\ncode=3")
	for name, flags := range map[string]string{"stop-bare": "", "stop-image": " --image lab/base"} {
		window.Enter("clear; fleet shell --no-gpu --name " + name + flags).Await("started " + name).Enter("echo rea'dy'").Await("ready")
		alice.OK("stop", name, "--timeout", "600")
		window.Await("was stopped").AwaitLast(user.Prompt)
	}
}

func testWithinAJob(t *testing.T, host *lab.Host) {
	alice, bob := newProject(t, "alice", "within", host), newProject(t, "bob", "within", host)
	window := alice.OpenWindow()
	for name, flags := range map[string][]string{"plain": nil, "boxed": {"--image", "lab/cuda"}} {
		script := "echo made >made; echo output; until [ -e stop ]; do sleep 0.1; done; exit 5"
		alice.OK(append(append([]string{"run", "-d", "--name", name, "-e", "KEY=value"}, flags...), "--", script)...)
		alice.AwaitLog(name, "output")
		piped := alice.StartWithInput(strings.NewReader("echo $KEY ${FLEET_GPUS:+card} $(cat made); exit 4"), "shell", name).Wait()
		equal(t, "through a pipe", piped.Exits(4).Stdout, "value card made\n")

		alice.OK("__complete", "attach", name[:2]).Says(name)
		bob.Fleet("attach", name).Exits(125).Says("is not yours").Omits("--all-users")
		bob.Fleet("shell", name, "--", "true").Exits(125).Says("is not yours")

		window.Enter("clear; fleet attach " + name).Await("output").Press("C-c").Await(name + " goes on").AwaitLast(user.Prompt)
		window.Enter("clear; fleet shell " + name + "; echo code=$?").Enter("test -t 0 && echo $KEY $(cat made); exit 6")
		window.Await("value made").Await("code=6")
		// The client's end is noticed behind input that nobody reads.
		const deaf = `trap 'touch hung-up; exit' HUP; sleep 0.3; echo ready; while :; do sleep 0.1; done`
		alice.StartWithInput(rand.Reader, "shell", name, "--", deaf).Await("ready").Signal(os.Kill).Wait()
		alice.OK("shell", name, "--", `timeout 30 sh -c 'until [ -e hung-up ]; do sleep 0.1; done'`)

		alice.Fleet("shell", name, "--", "touch", "stop")
		alice.Fleet("attach", name).Exits(5).Says("output")
	}
	alice.Fleet("shell", "plain").Exits(125).Says("only a running job")
	alice.Fleet("shell", "plain", "--gpus", "2").Exits(2).Says("--gpus is for a new shell")
	alice.Fleet("shell").Exits(2).Says("needs a terminal", "--detach")
	alice.Fleet("run", "-t", "-d", "--nodes", "1", "--", "true").Exits(2).Says("--nodes")
}

func TestLeavingAShellSucceedsDespiteAnUnreachableHost(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{GPUs: 1}, lab.HostSpec{GPUs: 1})
	up, down := hosts[0], hosts[1]
	down.StopSSHD(t)
	alice := newProject(t, "alice", "leaving", up)
	onBoth := "fleet on " + up.Name + "," + down.Name

	window := alice.OpenWindow().Enter(onBoth + " shell --name left; echo code=$?").Await("started left")
	window.Enter("echo rea'dy'").Await("ready")
	leave(window).Await("code=0")

	window.Enter("clear; " + onBoth + " attach left; echo code=$?").Await("ready")
	leave(window).Await("code=0")
	alice.OK("ps", "--state", "running").Says("left")
}
