package view

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/fleet/fleet/remote"
)

// Prompter returns the way to ask the user, or nil when there is no terminal.
// As with ssh, stdin and stdout may be pipes.
func (t *Terminal) Prompter() remote.Prompter {
	if !term.IsTerminal(t.err.fd) {
		return nil
	}
	keyboard, err := os.OpenFile(keyboardPath, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	_ = keyboard.Close()
	return prompter{t}
}

// Interactive reports whether a person sees the result and can answer.
func (t *Terminal) Interactive() bool {
	return !t.JSON && term.IsTerminal(t.out.fd) && term.IsTerminal(int(os.Stdin.Fd())) && t.Prompter() != nil
}

type prompter struct{ *Terminal }

func (p prompter) Secret(ctx context.Context, question string) (string, error) {
	return p.ask(ctx, question, func(keyboard *os.File) (string, error) {
		secret, err := term.ReadPassword(int(keyboard.Fd()))
		p.write(p.err, "\n")
		return string(secret), err
	})
}

func (p prompter) Line(ctx context.Context, question string) (string, error) {
	return p.ask(ctx, question, func(keyboard *os.File) (string, error) {
		line, err := bufio.NewReader(keyboard).ReadString('\n')
		return strings.TrimRight(line, "\r\n"), err
	})
}

func (p prompter) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := p.Line(ctx, question+" [y/N]")
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", err
}

func (p prompter) ask(ctx context.Context, question string, read func(*os.File) (string, error)) (string, error) {
	p.mu.Lock()
	screenTaken := p.screenTaken
	p.mu.Unlock()
	if screenTaken {
		return "", errors.New("a question cannot be asked in a full-screen view")
	}
	keyboard, err := os.OpenFile(keyboardPath, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer keyboard.Close()
	before, err := term.GetState(int(keyboard.Fd()))
	if err != nil {
		return "", err
	}
	p.pauseProgress(true)
	defer p.pauseProgress(false)
	lines := strings.Split(question, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	p.write(p.err, strings.Join(lines, "\n")+" ")

	type reply struct {
		text string
		err  error
	}
	replies := make(chan reply, 1)
	go func() {
		text, err := read(keyboard)
		replies <- reply{text, err}
	}()
	select {
	case r := <-replies:
		return r.text, r.err
	case <-ctx.Done():
		_ = term.Restore(int(keyboard.Fd()), before) // or the shell would get no echo
		p.write(p.err, "\n")
		return "", ctx.Err()
	}
}
