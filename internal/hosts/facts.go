package hosts

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

// Facts are what a script printed as lines of "name value".
type Facts []string

// AskFacts runs a script that prints Facts.
func AskFacts(ctx context.Context, conn *remote.Conn, script sh.Script) (Facts, error) {
	output, err := conn.Run(ctx, script)
	return strings.Split(string(output), "\n"), err
}

// All returns the values of every line with that name.
func (f Facts) All(name string) (values []string) {
	for _, line := range f {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// First returns the first value of that name, or "".
func (f Facts) First(name string) string {
	if values := f.All(name); len(values) > 0 {
		return values[0]
	}
	return ""
}

// An Answer is what a program printed on both streams, without the space around it, and how it ended.
type Answer struct {
	Output   string
	ExitCode int
}

// IsMissing reports whether the host has no such program.
func (a Answer) IsMissing() bool {
	const notFound = 127
	return a.ExitCode == notFound
}

// Lines returns the lines of the output, and none if there is none.
func (a Answer) Lines() []string {
	return strings.FieldsFunc(a.Output, func(r rune) bool { return r == '\n' })
}

// LastLine is where most programs say why they failed.
func (a Answer) LastLine() string { return a.Output[strings.LastIndexByte(a.Output, '\n')+1:] }

// Try runs a program on a host. That the program fails is no error.
func Try(ctx context.Context, conn *remote.Conn, timeout time.Duration, words ...string) (Answer, error) {
	output, err := conn.Run(ctx, sh.Script{Name: words[0], Text: `"$@" 2>&1`, Args: words, Timeout: timeout})
	answer := Answer{Output: strings.TrimSpace(string(output))}
	if exit, failed := errors.AsType[*remote.ExitError](err); failed {
		answer.ExitCode = exit.Code
		return answer, nil
	}
	return answer, err
}
