package remote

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
	lastSecret   *secretUse
}

func (d *Dialer) newAskpass(r *route, folder string) (a *askpass, err error) {
	a = &askpass{dialer: d, route: r, folder: folder}
	if err := os.WriteFile(filepath.Join(folder, "askpass"), askpassScript, 0o700); err != nil {
		return nil, err
	}
	if a.questions, err = openNewFIFO(filepath.Join(folder, "question")); err != nil {
		return nil, err
	}
	if a.answers, err = openNewFIFO(filepath.Join(folder, "answer")); err != nil {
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
			defer pauseClock(ctx)()
			a.dialer.warn("%s: %s", a.route.host, lastLines(question))
			continue
		}
		answer, err := a.answer(ctx, kind, question)
		if err != nil {
			return fmt.Errorf("ssh asks %q: %w", lastLines(question), err)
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
		a.lastSecret.reject()
		return a.lastSecret.next(ctx, question)
	}
	// A passphrase that is not asked for again was right.
	a.settle(isPassphraseQuestion(a.lastQuestion))
	a.lastQuestion = question
	name := secretName{question: question}
	switch before, _, yesOrNo := strings.Cut(question, " (yes/no"); {
	case yesOrNo || kind == "confirm":
		yes, err := d.user.confirm(ctx, strings.TrimSuffix(before, "?")+"?")
		if yes {
			return "yes", err
		}
		return "no", err
	case lastingPassword.MatchString(question):
		if strings.HasPrefix(strings.TrimPrefix(question, "("), a.route.user+"@") {
			name = secretName{user: a.route.user}
		}
	case !isPassphraseQuestion(question):
		return d.user.secret(ctx, question)
	}
	a.lastSecret = &secretUse{secret: d.secrets.get(name), user: d.user, prompts: a.route.passwordPrompts}
	return a.lastSecret.next(ctx, question)
}

func isPassphraseQuestion(question string) bool {
	return strings.HasPrefix(question, "Enter passphrase for ")
}

func (a *askpass) settle(accepted bool) {
	if a.lastSecret == nil {
		return
	}
	if accepted {
		a.lastSecret.accept()
	}
	a.lastSecret.release()
	a.lastSecret = nil
}

// stop ends serve with an empty record, since on macOS closing a FIFO does not
// interrupt its reader.
func (a *askpass) stop() { _, _ = a.questions.Write([]byte{0}) }

func (a *askpass) close(accepted bool) {
	a.settle(accepted)
	_, _, _ = os.Remove(a.questions.Name()), a.questions.Close(), a.answers.Close()
}
