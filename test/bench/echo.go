package main

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"

	"github.com/fleet/fleet/test/lab"
)

func init() { register("echo", 3, measureEcho) }

func measureEcho(b *bench) {
	const work = "a key typed at a prompt, until its echo, 40 ms"
	hosts := b.boot(1, lab.HostSpec{GPUs: 1}, roundTrip)
	ours := b.timeKeys("`fleet shell`", b.project().fleet(hosts, "shell"))
	theirs := b.timeKeys("`ssh`", command("ssh", hosts[0].Name))
	b.addTimes(work, []timing{ours, theirs})
	later := ours.median() - theirs.median()
	b.target(work, fmt.Sprintf("%s; ssh %s", brief(ours.median()), brief(theirs.median())), "within 5 ms", later <= 5*time.Millisecond)
}

// timeKeys types into the shell that cmd opens.
func (b *bench) timeKeys(name string, cmd *exec.Cmd) timing {
	cmd.Env = append(cmd.Env, "TERM=xterm")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	b.must(err)
	defer terminal.Close()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	screen := bufio.NewReader(terminal)
	typeAndAwait := func(keys, echo string) {
		_, err := io.WriteString(terminal, keys)
		b.must(err)
		for seen := ""; !strings.HasSuffix(seen, echo); {
			char, err := screen.ReadByte()
			b.must(err)
			seen += string(char)
		}
	}
	typeAndAwait("", "$ ")
	typeAndAwait("PS1=$((6*7))'> '\r", "42> ")
	t := timing{name: name}
	for range 100 {
		began := time.Now()
		typeAndAwait("x", "x")
		t.times = append(t.times, time.Since(began))
		time.Sleep(20 * time.Millisecond)
	}
	typeAndAwait("\x15exit\r", "exit")
	_, _ = io.Copy(io.Discard, screen) // a terminal ends with an error
	b.must(cmd.Wait())
	slices.Sort(t.times)
	return t
}
