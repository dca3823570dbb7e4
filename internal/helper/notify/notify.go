//go:build linux

// Package notify tells a person that a job or a batch has ended: by a POST, or by a command of their own.
package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/helper/subprocess"
	"github.com/fleet/fleet/internal/job"
)

// A schedule says how long a try may take, and the pause before each further one.
type schedule struct {
	timeout time.Duration
	pauses  []time.Duration
}

var usualSchedule = schedule{
	timeout: 30 * time.Second,
	pauses:  []time.Duration{2 * time.Second, 15 * time.Second, time.Minute, 4 * time.Minute},
}

// A failure is why a try has failed, in fleet's own words: what a program prints may have the URL in it.
type failure struct {
	reason  string
	isFinal bool // another try would fail too
}

var timedOut = &failure{reason: "no answer came in time"}

// Send returns when the message has arrived, or has been given up. That can take minutes,
// so the caller must hold nothing that others wait for. log is told of trouble, one call at a time.
func Send(to job.Notify, message Message, log func(line string)) {
	usualSchedule.send(to, message, log)
}

// AppendTo returns a log for Send that adds to a file.
func AppendTo(name string) func(line string) {
	return func(line string) {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return // there is nowhere else to tell
		}
		defer file.Close()
		_, _ = file.WriteString(line + "\n")
	}
}

func (s schedule) send(to job.Notify, message Message, log func(line string)) {
	body, _ := json.Marshal(message) // strings and numbers always encode
	var logging sync.Mutex
	logOne := func(line string) {
		logging.Lock()
		defer logging.Unlock()
		log(line)
	}
	var sending sync.WaitGroup
	if to.URL != "" {
		try := func(ctx context.Context) *failure { return post(ctx, to.URL, string(body)) }
		sending.Go(func() { s.retry("URL", try, logOne) })
	}
	if to.Command != "" {
		try := func(ctx context.Context) *failure { return runCommand(ctx, to.Command, string(body)) }
		sending.Go(func() { s.retry("command", try, logOne) })
	}
	sending.Wait()
}

// retry logs the first failure, and what came of it in the end.
func (s schedule) retry(target string, try func(context.Context) *failure, log func(line string)) {
	for tries := 1; ; tries++ {
		ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
		failed := try(ctx)
		cancel()
		switch {
		case failed == nil && tries == 1:
			return
		case failed == nil:
			log(fmt.Sprintf("the news has reached the notify %s, at try %d", target, tries))
			return
		case failed.isFinal || tries > len(s.pauses):
			log(fmt.Sprintf("the news did not reach the notify %s: %s; fleet has given up", target, failed.reason))
			return
		case tries == 1:
			log(fmt.Sprintf("the news did not reach the notify %s: %s; fleet tries again", target, failed.reason))
		}
		time.Sleep(s.pauses[tries-1])
	}
}

// exitCode runs cmd. It fails if that gives no exit code.
func exitCode(ctx context.Context, cmd *exec.Cmd) (int, *failure) {
	err := cmd.Run()
	exit, hasRun := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return 0, nil
	case ctx.Err() != nil:
		return 0, timedOut
	case hasRun:
		return exit.ExitCode(), nil
	}
	return 0, &failure{reason: err.Error()}
}

func runCommand(ctx context.Context, text job.Secret, body string) *failure {
	const notFoundCode = 127
	cmd := subprocess.Shell(ctx, string(text))
	cmd.Stdin = strings.NewReader(body + "\n")
	code, failed := exitCode(ctx, cmd)
	switch {
	case failed != nil || code == 0:
		return failed
	case code == notFoundCode:
		return &failure{reason: "the host lacks a program that it calls", isFinal: true}
	}
	return &failure{reason: fmt.Sprintf("it ended with exit code %d", code)}
}
