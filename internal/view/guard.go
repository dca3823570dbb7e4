package view

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// guardScript gets a line whenever there is more to undo, and "done" if fleet has seen to that. It leaves
// the keyboard's modes alone if the user's shell has been faster. They come back before the screen does,
// since a line that is typed on a raw keyboard never ends.
const guardScript = `trap '' HUP INT QUIT TERM TTOU
before=$(stty -g <&3); echo
read -r undo; raw=$(stty -g <&3)
while read -r line; do undo=$line; done
[ "$undo" != done ] || exit
[ "$(stty -g <&3)" != "$raw" ] || stty "$before" <&3
printf %s "$undo" >&4`

// A guard is a process that restores the terminal if fleet is killed. Where there is no sh, it does nothing.
type guard struct {
	cmd   *exec.Cmd
	input io.WriteCloser
	undo  string
}

// startGuard returns once the guard knows the terminal's present modes.
func startGuard() *guard {
	g := &guard{cmd: exec.Command("sh", "-c", guardScript)}
	g.cmd.ExtraFiles = []*os.File{os.Stdin, os.Stdout}
	g.input, _ = g.cmd.StdinPipe()
	ready, _ := g.cmd.StdoutPipe()
	if g.cmd.Start() != nil {
		return nil
	}
	_, _ = bufio.NewReader(ready).ReadString('\n')
	return g
}

// expect says what is to be printed if fleet dies now.
func (g *guard) expect(undo string) {
	if g != nil && undo != g.undo {
		g.undo = undo
		fmt.Fprintln(g.input, undo)
	}
}

func (g *guard) dismiss() {
	if g != nil {
		g.expect("done")
		g.input.Close()
		_ = g.cmd.Wait() // it has nothing to tell
	}
}
