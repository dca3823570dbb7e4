package login

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/remote/internal/display"
	"github.com/fleet/fleet/remote/internal/prompt"
	"github.com/fleet/fleet/remote/internal/syncx"
)

//go:embed askpass.sh
var askpassScript []byte

// An askpass brings the questions of an ssh program to the Prompter, so that
// they take turns with all others and their answers are reused.
type askpass struct {
	dialer             *Dialer
	route              *route
	folder             string
	questions, answers *os.File

	lastQuestion string
	lastSecret   *prompt.Attempt
}

func (d *Dialer) newAskpass(r *route, folder string) (a *askpass, err error) {
	a = &askpass{dialer: d, route: r, folder: folder}
	if err := os.WriteFile(filepath.Join(folder, "askpass"), askpassScript, 0o700); err != nil {
		return nil, err
	}
	a.questions, err = openNewFIFO(filepath.Join(folder, "question"))
	if err != nil {
		return nil, err
	}
	a.answers, err = openNewFIFO(filepath.Join(folder, "answer"))
	if err != nil {
		return nil, errors.Join(err, a.questions.Close())
	}
	return a, nil
}

func (a *askpass) environment() []string {
	// Before OpenSSH 8.4, a DISPLAY and no terminal are what turn askpass on.
	return append(os.Environ(), "SSH_ASKPASS="+filepath.Join(a.folder, "askpass"), "SSH_ASKPASS_REQUIRE=force",
		"DISPLAY="+cmp.Or(os.Getenv("DISPLAY"), "none"))
}

// serve answers until stop is called, or until a question gets no answer.
func (a *askpass) serve(ctx context.Context) error {
	questions := bufio.NewReader(a.questions)
	for {
		record, err := questions.ReadString(0)
		kind, question, ok := strings.Cut(strings.TrimSuffix(record, "\x00"), ":")
		if err != nil || !ok {
			return err
		}
		if kind == "none" {
			// ssh waits for a touch, for as long as the security key allows.
			defer syncx.PauseTimeout(ctx)()
			a.dialer.warn("%s: %s", a.route.host, display.LastLines(question))
			continue
		}
		answer, err := a.answer(ctx, kind, question)
		if err != nil {
			return fmt.Errorf("ssh asks %q: %w", display.LastLines(question), err)
		}
		if _, err := io.WriteString(a.answers, answer+"\n"); err != nil {
			return err
		}
	}
}

func (a *askpass) answer(ctx context.Context, kind, question string) (string, error) {
	d := a.dialer
	if !d.canAsk(a.route) {
		return "", errors.New("there is no terminal, or BatchMode is on")
	}
	if question == a.lastQuestion && a.lastSecret != nil {
		a.lastSecret.Reject()
		return a.lastSecret.Next(ctx, question)
	}
	// A passphrase that is not asked for again was right.
	a.finishSecret(isPassphraseQuestion(a.lastQuestion))
	a.lastQuestion = question
	name := prompt.SecretName{Question: question}
	before, _, yesOrNo := strings.Cut(question, " (yes/no")
	switch {
	case yesOrNo || kind == "confirm":
		yes, err := d.user.Confirm(ctx, strings.TrimSuffix(before, "?")+"?")
		if yes {
			return "yes", err
		}
		return "no", err
	case prompt.IsReusable(question):
		if strings.HasPrefix(strings.TrimPrefix(question, "("), a.route.User+"@") {
			name = prompt.SecretName{Login: a.route.User}
		}
	case !isPassphraseQuestion(question):
		return d.user.Secret(ctx, question)
	}
	a.lastSecret = d.user.NewAttempt(name, a.route.PasswordPrompts)
	return a.lastSecret.Next(ctx, question)
}

func isPassphraseQuestion(question string) bool {
	return strings.HasPrefix(question, "Enter passphrase for ")
}

func (a *askpass) finishSecret(accepted bool) {
	if a.lastSecret == nil {
		return
	}
	if accepted {
		a.lastSecret.Accept()
	}
	a.lastSecret.Release()
	a.lastSecret = nil
}

// stop ends serve with an empty record, since on macOS closing a FIFO does not
// interrupt its reader.
func (a *askpass) stop() { _, _ = a.questions.Write([]byte{0}) }

func (a *askpass) close(accepted bool) {
	a.finishSecret(accepted)
	_ = os.Remove(a.questions.Name())
	_ = a.questions.Close()
	_ = a.answers.Close()
}
