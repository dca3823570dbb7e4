//go:build linux

package exec_test

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func TestCompletionInRealShells(t *testing.T) {
	t.Parallel()
	// What is typed before the tab key, and the arguments that the line then has.
	cases := [][2]string{
		{"dock", "docker-login"},
		{"on mac", "on machines"},
		{"on machines,dg", "on machines,dgx"},
		{"on bob@dg", "on bob@dgx"},
		{"on machines exclu", "on machines excluding"},
		{"-x inc", "-x included"},
		{"ps --hosts=mac", "ps --hosts=machines"},
		{"--hostfile inventory.ini on ser", "--hostfile inventory.ini on serve"},
		{"--hostfile inv", "--hostfile inventory.ini"},
		{"ps --hostfile=inv", "ps --hostfile=inventory.ini"},
		{"on machines deploy tr", "on machines deploy train"},
		{"deploy train --scr", "deploy train --script"},
		{"deploy train --script fi", "deploy train --script fit"},
		{"logs -f tr", "logs -f train"},
		{"put fleet.toml inv", "put fleet.toml inventory.ini"},
		{"keys rot", "keys rotate"},
		{"rollout be", "rollout bench"},
		{"completion z", "completion zsh"},
	}
	for shell, start := range map[string]struct{ flags, setUp string }{
		"bash": {"--norc", `eval "$(fleet completion bash)"`},
		"zsh":  {"-f", `autoload compinit; compinit -u -D; eval "$(fleet completion zsh)"`},
		"fish": {"--no-config", `fleet completion fish | source`},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			u := user.New(t, "alice")
			writeProject(u)
			u.Write("fleet.toml", "[groups]\nmachines = [\"gpu[1-2]\", \"dgx\"]\n[rollout.bench]\nimage = \"lab/base\"\n")
			u.Write("inventory.ini", inventory)
			u.Write("../.ssh/config", "Include more\nHost *\n")
			u.Write("../.ssh/more", "Host included\n")
			lab.Fleet(t)
			cmd := lab.Command("alice", shell, start.flags, "-i")
			cmd.Dir, cmd.Env = u.Dir, append(cmd.Env, "HOME="+u.Home, "TERM=dumb")
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _, _, _ = cmd.Process.Kill(), terminal.Close(), cmd.Wait() }()
			defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
			screen := bufio.NewScanner(terminal)
			// Ctrl-A goes to the start of the line, to have it printed instead of run.
			enter := func(keys string) string {
				_, _ = io.WriteString(terminal, keys+"\r")
				for screen.Scan() {
					if _, printed, found := strings.Cut(screen.Text(), "LINE:"); found {
						return strings.TrimSpace(printed)
					}
				}
				t.Fatalf("%s ended after %q", shell, keys)
				return ""
			}
			enter(start.setUp + "; echo LINE''':'''")
			for _, c := range cases {
				equal(t, c[0], enter("fleet "+c[0]+"\t\x01echo LINE':'"), "fleet "+c[1])
			}
		})
	}
}

func TestEveryCommandCompletes(t *testing.T) {
	t.Parallel()
	u := user.New(t, "alice")
	_, listed, _ := strings.Cut(u.OK("--help").Stdout, "Commands:\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	offered := u.OK("__complete", "")
	for line := range strings.Lines(listed) {
		offered.Says("\n" + strings.TrimSuffix(strings.Fields(line)[0], ",") + "\t")
	}
	offered.Says("exec\t")
	equal(t, "after --", u.OK("__complete", "exec", "--", "--").Stdout, "")
	u.Write("fleet.toml", "broken [")
	equal(t, "with a broken config", u.OK("__complete", "on", "x").Stderr, "")
	u.Fleet("completion", "csh").Exits(2)
}
