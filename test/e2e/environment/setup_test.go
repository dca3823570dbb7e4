//go:build linux

package environment_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

// gatedSetup notes its start in ~/PROJECT.starts, and then waits for ~/PROJECT.go. Its program prints the file "word".
func gatedSetup(name string) string {
	return `[environment]
files = ["word"]
setup = '''
mkdir "$FLEET_ENV/bin"
echo "echo half" >"$FLEET_ENV/bin/say"
chmod +x "$FLEET_ENV/bin/say"
echo $$ $PPID >>~/` + name + `.starts
echo compiling
until [ -e ~/` + name + `.go ]; do sleep 0.05; done
[ "$(cat word)" != broken ]
echo "echo $(cat word)" >"$FLEET_ENV/bin/say"
'''
`
}

func newGatedProject(t *testing.T, name string, host *lab.Host) project {
	p := newProject(t, name, gatedSetup(name), host)
	p.Write("word", "whole")
	host.Run(t, "alice", ": >"+name+".starts")
	return p
}

func (p project) starts() string { return p.hosts[0].Run(p.t, "alice", "wc -l <"+p.name+".starts") }
func (p project) openGate()      { p.hosts[0].Run(p.t, "alice", ": >"+p.name+".go") }

func (p project) awaitStarts(count string) {
	user.Eventually(p.t, "setup has started", func() bool { return p.starts() == count })
}

func TestSetup(t *testing.T) {
	t.Parallel()
	host := lab.Start(t, lab.HostSpec{GPUs: 2})[0]
	for name, test := range map[string]func(*testing.T, *lab.Host){
		"two jobs make it once, and hold no card meanwhile": twoJobsMakeItOnce,
		"a failed or interrupted one is never used":         brokenIsNeverUsed,
		"clean leaves those that jobs use":                  cleanLeavesThoseInUse,
		"modules, source files and .env":                    modulesAndSources,
		"a shell has it, and the data":                      inAShell,
	} {
		t.Run(name, func(t *testing.T) { test(t, host) })
	}
}

func twoJobsMakeItOnce(t *testing.T, host *lab.Host) {
	p := newGatedProject(t, "once", host)
	first := p.OnTerminal("run", "--", "say").Await("compiling")
	second := p.OnTerminal("run", "--", "say").Await("waiting for another job")
	p.OK("run", "--no-upload", "--gpus", "2", "--", "true")
	p.openGate()
	first.Wait().Exits(0).Says("whole")
	second.Wait().Exits(0).Says("whole")
	equal(t, "starts of setup", p.starts(), "1")
}

func brokenIsNeverUsed(t *testing.T, host *lab.Host) {
	p := newGatedProject(t, "broken", host)
	const setupRuns = `while read -r pid _; do grep -qs . /proc/$pid/cmdline && echo runs; done <broken.starts | wc -l`
	for i, signal := range []os.Signal{os.Interrupt, syscall.SIGKILL} {
		client := p.Start("run", "--", "say")
		p.awaitStarts([]string{"1", "2"}[i])
		client.Signal(signal).Wait()
		user.Eventually(t, "setup has ended", func() bool { return host.Run(t, "alice", setupRuns) == "0" })
	}

	// A helper that is killed leaves its setup running, and half an environment.
	client := p.Start("run", "--", "say")
	p.awaitStarts("3")
	host.Run(t, "alice", `kill -9 "$(tail -n 1 broken.starts | cut -d ' ' -f 2)"`)
	client.Wait().Exits(125).Omits("half")
	client = p.Start("run", "--", "say")
	p.awaitStarts("4")
	equal(t, "setups that run", host.Run(t, "alice", setupRuns), "1")
	p.openGate()
	client.Wait().Exits(0).Says("whole")

	p.Write("word", "broken")
	p.Write("b.toml", "command = 'say'")
	p.Fleet("run", "--", "say").Exits(125).Says("setup has failed", "compiling").Omits("half")
	p.Fleet("batch", "b.toml").Exits(1).Says("setup has failed", "compiling").Omits("half")
	equal(t, "starts of setup", p.starts(), "6")
}

func cleanLeavesThoseInUse(t *testing.T, host *lab.Host) {
	p := newGatedProject(t, "clean", host)
	p.openGate()
	const whenTold = "until [ -e ~/clean.end ]; do sleep 0.05; done; say"
	p.OK("run", "--name", "old", "--", "say")
	p.Write("word", "running")
	p.OK("rerun", "old").Says("whole")
	p.OK("run", "--detach", "--name", "first", "--gpus", "2", "--", whenTold)
	p.Write("word", "queued")
	p.OK("run", "--queue", "--name", "second", "--", "say")
	p.Write("word", "task")
	p.Write("b.toml", "command = 'say'")
	p.OK("batch", "b.toml", "--detach")
	p.Write("word", "later")

	p.OK("clean", "--dry-run").Says("1 environment")
	equal(t, "environments after a dry run", p.count("environments/*"), "4")
	p.OK("clean").Says("1 environment")
	equal(t, "environments", p.count("environments/*"), "3")

	host.Run(t, "alice", ": >clean.end")
	p.awaitEnd()
	p.OK("logs", "first").Says("| running\n")
	p.OK("logs", "second").Says("| queued\n")
	p.OK("batch", "b.toml")
	equal(t, "the task's output", p.Read("results/b/b/fleet.log"), "task\n")
	p.OK("clean", "--json").Says(`"environments_removed":3`)
	equal(t, "environments at the end", p.count("environments/*"), "0")

	p.Write("b.toml", "command = 'say again'\n[matrix]\nn = [1]")
	p.configure(gatedSetup("clean") + "modules = ['tool/1']\n")
	p.Fleet("batch", "b.toml").Exits(2).Says("the code has changed", "fleet.toml")
}

func modulesAndSources(t *testing.T, host *lab.Host) {
	host.Run(t, "root", addModule)
	p := newProject(t, "modules", `[environment]
modules = ["tool/1"]
source = ["vars.sh one", "$FLEET_ENV/later.sh"]
setup = 'echo "export MADE=$TOOL,$SOURCED,${#TOKEN}" >"$FLEET_ENV/later.sh"; echo "$TOKEN"'
`, host)
	p.Write("vars.sh", "export SOURCED=$1\n")
	p.Write(".env", "TOKEN=hunter2hunter2\n")
	p.In("modules/sub").OK("-v", "run", "--", `echo $TOOL $SOURCED $MADE ${PWD##*/}`).Says("loaded one loaded,one,14 sub\n").Omits("hunter2")
	equal(t, "files with the secret", host.FilesHolding(t, "hunter2"), "")

	p.configure("[environment]\nmodules = ['absent/1']\n")
	p.Fleet("run", "--", "echo started").Exits(1).Says("absent/1").Omits("started\n")
}

func inAShell(t *testing.T, host *lab.Host) {
	p := newGatedProject(t, "shell", host)
	p.configure(gatedSetup("shell") + "[data]\ndata = '~/own'\n")
	p.openGate()
	host.Run(t, "alice", makeOwnData)
	shell := p.OnTerminal("shell", "--name", "mine").Await("(fleet")
	shell.Type("echo $(say) $(cat data/b.txt)\n").Await("whole own-pixels")
	p.OK("shell", "mine", "--", "echo $(say) $(cat data/b.txt)").Says("whole own-pixels")

	// Edits reach the shell, but none of the laptop's data folder.
	p.Write("data/b.txt", "laptop-pixels")
	p.Write("note", "edit-arrived")
	shell.Type("until cat note 2>/dev/null; do sleep 0.05; done\n").Await("edit-arrived")
	shell.Type("exit\n").Wait().Exits(0)
	equal(t, "the data", host.Run(t, "alice", "cat own/*"), "own-pixels")
	equal(t, "uploads of the local folder", host.FilesHolding(t, "laptop-pixels"), "")
}
