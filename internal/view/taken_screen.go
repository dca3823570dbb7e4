package view

import (
	"io"
	"os"

	"golang.org/x/term"
)

// A takenScreen is the terminal with a raw keyboard, while a full-screen view or a job has it.
type takenScreen struct {
	terminal *Terminal
	guard    *guard
	before   *term.State
}

// takeScreen silences all other output, and questions. undo is printed if fleet is killed meanwhile.
func (t *Terminal) takeScreen(undo string) (takenScreen, error) {
	guard := startGuard()
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		guard.dismiss()
		return takenScreen{}, err
	}
	guard.expect(undo)
	t.setScreenTaken(true)
	return takenScreen{terminal: t, guard: guard, before: before}, nil
}

// giveBack prints undo, and leaves the keyboard as it was.
func (s takenScreen) giveBack(undo string) {
	_, _ = io.WriteString(s.terminal.out, undo)
	_ = term.Restore(int(os.Stdin.Fd()), s.before)
	s.terminal.setScreenTaken(false)
	s.guard.dismiss()
}

func (t *Terminal) setScreenTaken(taken bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screenTaken = taken
}
