//go:build linux

package exec_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func TestOutput(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", plainHosts(4)...)
	named := func(text string) string { return strings.ReplaceAll(text, "gpu", gpu) }
	const lastDiffers = `case $(hostname) in *4) echo odd; echo oops >&2; exit 3;; *) printf 'one\ntwo';; esac`

	got := u.Fleet("exec", "--", lastDiffers).Exits(1)
	equal(t, "lines", sortedLines(got.Stdout), named("gpu1: one\ngpu1: two\ngpu2: one\ngpu2: two\ngpu3: one\ngpu3: two\ngpu4: odd\n"))
	equal(t, "stderr", got.Stderr, named("gpu4: oops\nfleet: error: gpu4: exit code 3\n"))

	got = u.Fleet("exec", "-b", "--", lastDiffers).Exits(1).Says("oops")
	equal(t, "folded", strings.ReplaceAll(got.Stdout, "---------------", "-"), named("-\ngpu[1-3] (3)\n-\none\ntwo\n-\ngpu4\n-\nodd\n"))

	all := user.Decode[document](u.Fleet("on", gpu+"[1-4],127.0.0.1:1", "--json", "exec", "--", lastDiffers).Exits(1)).Hosts
	equal(t, "a good host", fmt.Sprint(all[0].Status, *all[0].ExitCode, all[0].Stdout), "ok0one\ntwo")
	equal(t, "a bad host", fmt.Sprint(all[3].Status, *all[3].ExitCode, all[3].Stderr), "failed3oops\n")
	equal(t, "a lost host", fmt.Sprint(all[4].Status, all[4].ExitCode), "unreachable<nil>")
	u.Fleet("on", gpu+"1,127.0.0.1:1", "exec", "--", "true").Exits(3)

	long := ask(u, "on", gpu+"1", "exec", "--", `printf x; yes '日本"' | head -n 30000`).Hosts[0].Stdout
	equal(t, "characters across pieces of JSON", long, "x"+strings.Repeat("日本\"\n", 30000))

	u.Fleet("exec", "--outdir", "logs/new", "--", lastDiffers).Exits(1).Omits("odd", "oops").Says(named("logs/new/gpu4.err"))
	equal(t, "files", u.Read(named("logs/new/gpu1.out"))+u.Read(named("logs/new/gpu4.out"))+u.Read(named("logs/new/gpu4.err")), "one\ntwoodd\noops\n")

	u.OK("exec", "--dry-run", "--", "touch", "a b").Says(named("would run on gpu[1-4]: 'touch' 'a b'"))
	equal(t, "files after a dry run", hosts[0].Run(t, "alice", "ls"), "")

	p := u.Start("on", gpu+"1", "exec", "--", "echo early; until [ -e go ]; do sleep 0.1; done").Await("early")
	hosts[0].Run(t, "alice", "touch go")
	p.Wait().Exits(0)

	u.Fleet("exec", "--", "no-such-program", "x").Exits(1).Says("exit code 127", "PATH")
	u.Fleet("exec", "--", "kill -KILL $$").Exits(1).Says("exit code 137").Omits("Killed")
	u.OK("on", gpu+"1", "exec", "--", `trap '' TERM; kill 0; echo still here`).Says("still here")
	u.OK("exec", "-b", "echo no dashes").Says("no dashes")
	u.Fleet("exec", "ls", "-d").Exits(2).Says("after '--'")
	u.Fleet("exec", "--", " ").Exits(2)
	u.Fleet("exec", "--detach", "-b", "--", "true").Exits(2)
	equal(t, "this machine", u.StartWithInput(strings.NewReader("in"), "on", "local", "exec", "--", "cat; ls fleet.toml").Wait().Stdout, "local: infleet.toml\n")
}

func TestTheCommandSeesWhatItWouldUnderSSH(t *testing.T) {
	t.Parallel()
	for name, rc := range map[string]string{"plain": "", "own locale and path": "export LC_ALL=C.UTF-8 PATH=$HOME/bin:$PATH dir=mine; umask 027"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, _, hosts := startFamily(t, "alice", lab.HostSpec{RC: rc})
			const look = `env | grep -v -e ^SSH_C -e ^SHLVL -e ^_= | sort; umask; pwd; ls /proc/self/fd; grep SigIgn /proc/self/status`
			got := ask(u, "exec", "--", look).Hosts[0].Stdout
			equal(t, "the environment", strings.TrimSpace(got), local(t, u, "ssh "+hosts[0].Name+" '"+look+"'"))
			u.OK("exec", "--", `ps -e -ww -o args; : a-secret`).Says("sshd").Omits("a-secret")
		})
	}
}

func TestOtherKindsOfSh(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{"sh is bash": "ln -sf bash /bin/sh", "sh is busybox": "ln -sf busybox /bin/sh", "no bash": "rm /bin/bash"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, _, hosts := startFamily(t, "carol", lab.HostSpec{Shell: "dash"})
			// A socket that only root may use is all that makes --sudo act for Docker.
			hosts[0].Run(t, "root", change+`; umask 007; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("/run/docker.sock")'`)
			u.Env = []string{givenPassword}
			for _, sudo := range []string{"--sudo=false", "--sudo"} {
				got := u.StartWithInput(strings.NewReader("in\n"), "exec", sudo, "--no-prefix", "--", "cat; kill -KILL $$").Wait().Exits(1).Says("exit code 137")
				equal(t, "output", got.Stdout+strings.SplitAfter(got.Stderr, "fleet:")[0], "in\nfleet:")
				u.Start("exec", sudo, "--", brood).Await("started").Signal(os.Interrupt).Wait().Exits(130)
				equal(t, "sleepers", sleepers(t, hosts[0]), "0")
			}
			u.OK("--sudo", "-v", "availability", "--connect-timeout", "1m")
		})
	}
}

func TestTheCommandEndsWithTheClient(t *testing.T) {
	t.Parallel()
	for _, sudo := range []bool{false, true} {
		for _, ending := range []string{"ctrl-c", "killed", "timeout"} {
			t.Run(fmt.Sprint(ending, " sudo=", sudo), func(t *testing.T) {
				t.Parallel()
				u, _, hosts := startFamily(t, "alice", lab.HostSpec{})
				host := hosts[0]
				hosts[0].Run(t, "root", "echo 'Defaults use_pty' >>/etc/sudoers")
				u.Env = []string{"FLEET_SUDO_PASSWORD=" + lab.Password}
				args := []string{"exec", fmt.Sprint("--sudo=", sudo)}
				if ending == "timeout" {
					args = append(args, "--timeout", "2")
				}
				p := u.StartWithInput(endless(t), append(args, "--", stubbornBrood)...)
				switch ending {
				case "timeout":
					p.Wait().Exits(1).Says("timed out after 2s")
				case "ctrl-c":
					awaitSleepers(t, host, "5")
					p.Signal(os.Interrupt).Wait().Exits(130)
				case "killed":
					awaitSleepers(t, host, "5")
					p.Signal(syscall.SIGKILL)
					awaitSleepers(t, host, "0")
				}
				equal(t, "sleepers when fleet has ended", sleepers(t, host), "0")
				awaitNothingLeft(t, host)
			})
		}
	}
}

func TestChildren(t *testing.T) {
	t.Parallel()
	u, _, hosts := startFamily(t, "alice", lab.HostSpec{})
	p := u.OnTerminal("exec", "--", "sleep 7001 & echo it holds the output").Await("it holds")
	awaitSleepers(t, hosts[0], "1")
	p.Type("\x03").Wait().Exits(130)
	equal(t, "sleepers after Ctrl-C", sleepers(t, hosts[0]), "0")

	p = u.Start("exec", "--", brood).Await("started")
	hosts[0].Run(t, "root", "kill -KILL $(pgrep -u alice '^sshd')")
	p.Wait().Exits(3).Says("may have run in part")
	awaitSleepers(t, hosts[0], "0")

	u.OK("exec", "--", "nohup sleep 7001 >/dev/null 2>&1 &")
	started := ask(u, "exec", "--detach", "--", "echo out; echo err >&2; sleep 7002 & wait").Hosts[0]
	awaitSleepers(t, hosts[0], "2")
	equal(t, "the log", hosts[0].Run(t, "alice", "stat -c %a "+started.Log+"; cat "+started.Log), "600\nout\nerr")
	u.OK("exec", "--", fmt.Sprint("kill -- -", started.PID))
	awaitSleepers(t, hosts[0], "1")

	u.OK("exec", "--detach", "--timeout", "3", "--", "trap 'touch ended' TERM; sleep 7003 & wait").Says("PID", ".fleet/exec/")
	user.Eventually(t, "the detached command times out", func() bool { return hosts[0].Run(t, "alice", "ls") == "ended" })
	awaitSleepers(t, hosts[0], "1")
}

func TestInput(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", plainHosts(3)...)
	input := bytes.Repeat([]byte("0123456789abcdef\x00\n"), 2_000_000)
	want := fmt.Sprintf("%s[1-3] (3)\n---------------\n%x", gpu, sha256.Sum256(input))
	u.StartWithInput(bytes.NewReader(input), "exec", "--parallel", "1", "-b", "--", "sha256sum").Wait().Exits(0).Says(want)

	// The first host reads nothing until the others have had it all.
	p := u.StartWithInput(bytes.NewReader(input), "exec", "--", `case $(hostname) in *1) until [ -e go ]; do sleep 0.1; done; esac; wc -c`)
	p.Await(gpu + "2: 36000000").Await(gpu + "3: 36000000")
	hosts[0].Run(t, "alice", "touch go")
	p.Wait().Exits(0).Says(gpu + "1: 36000000")

	u.Write("lines", "a\nb\n")
	equal(t, "a file", local(t, u, "fleet exec --no-prefix -- wc -l <lines"), "2\n2\n2")
	equal(t, "an empty pipe", local(t, u, ": | fleet exec --no-prefix -- wc -l"), "0\n0\n0")
	equal(t, "endless input", local(t, u, "yes | fleet exec --no-prefix -- head -n 1"), "y\ny\ny")
	equal(t, "-n", local(t, u, "cat lines | { fleet exec -n -- cat; cat; }"), "a\nb")
	u.OnTerminal("exec", "--", "cat").Wait().Exits(0)

	// Input that was cut off must not look whole.
	unfinished, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unfinished.Close()
	defer writer.Close()
	u.StartWithInput(unfinished, "exec", "--", "true").Wait().Exits(0)
	_, _ = writer.WriteString("half\n")
	u.StartWithInput(unfinished, "on", gpu+"2", "exec", "--", "trap '' TERM; cat && touch whole").Await("half").Signal(syscall.SIGKILL)
	awaitNothingLeft(t, hosts[1])
	equal(t, "files", hosts[1].Run(t, "alice", "ls"), "")
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func TestAFloodDoesNotGrowTheClient(t *testing.T) {
	t.Parallel()
	megabytes := lab.Size(250, 1000) // half of it is more than the client may hold
	// The lab's own TMPDIR is in memory.
	onDisk, err := os.MkdirTemp("/var/tmp", "fleet-test-")
	if err != nil || os.Chmod(onDisk, 0o777) != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(onDisk)
	u, _, _ := startFamily(t, "alice", plainHosts(2)...)
	u.Env = []string{"TMPDIR=" + onDisk}
	first := ask(u, "hosts").Hosts[0].Host
	// Half is short lines, and half is one line.
	flood := fmt.Sprintf(`python3 -c 'import sys; sys.stdout.buffer.writelines([(b"x" * 99 + b"\n") * 10**4] * %d + [b"x" * 10**6] * %[1]d)'`, megabytes/2)
	whole := counter(megabytes * 1e6)
	for name, test := range map[string]struct {
		args  []string
		input io.Reader
		least counter
	}{
		"lines": {args: []string{"on", first, "exec", "--", flood}, least: whole},
		"fold":  {args: []string{"on", first, "exec", "-b", "--", flood}, least: whole},
		"json":  {args: []string{"on", first, "exec", "--json", "--", flood}, least: whole},
		"input": {args: []string{"exec", "--parallel", "1", "--", "[ $(wc -c) = 200000000 ]"}, input: io.LimitReader(endless(t), 200_000_000)},
	} {
		var printed counter
		var stderr strings.Builder
		cmd := u.Command()
		// A child's peak starts at that of whatever forked it, so a small program does the forking.
		cmd.Args = slices.Concat(cmd.Args[:len(cmd.Args)-1], []string{"python3", "-c", reportPeak, lab.Fleet(t)}, test.args)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = test.input, &printed, &stderr
		var peakKiB int
		err := cmd.Run()
		if _, scanErr := fmt.Sscan(stderr.String(), &peakKiB); err != nil || scanErr != nil || printed < test.least {
			t.Fatalf("%s: %v after %d bytes: %s", name, err, printed, &stderr)
		}
		t.Logf("%s: %d MB", name, peakKiB*1024/1e6)
		if peakKiB*1024 > 100e6 {
			t.Errorf("%s: the client grew past 100 MB", name)
		}
	}
	left, _ := os.ReadDir(onDisk)
	equal(t, "temporary files", left, "[]")
}

const reportPeak = `
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)`

func TestControlCharactersDoNotReachTheTerminal(t *testing.T) {
	t.Parallel()
	u, gpu, hosts := startFamily(t, "alice", lab.HostSpec{})
	u.Env = []string{"NO_COLOR=1"}
	const noisy = `text='a\033[31Ab\033]0;title\007c\bd\302\233e\233f\033c\tg\nwiped\rkept\n'; printf "$text"; printf "$text" >&2`
	forbidden := []string{"\x1b[31A", "\x1b]", "\x07", "\b", "\u009b", "e\x9b", "\x1bc", "wiped\r"}
	for _, flag := range []string{"-n", "-b", "--no-prefix", "--json"} {
		u.OnTerminal("exec", flag, "--", noisy).Wait().Exits(0).Says("kept").Omits(forbidden...)
	}
	u.OnTerminal("exec", "--", noisy).Wait().Says(gpu+"1: kept", "\tg")

	hosts[0].Run(t, "alice", `mkdir odd && mkfifo "odd/$(printf 'a\033[31Ab\007')"`)
	u.OnTerminal("get", "odd").Wait().Exits(0).Says("left out").Omits(forbidden...)
}
