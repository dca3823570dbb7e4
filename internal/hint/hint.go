// Package hint attaches the user's next step to an error, and marks the errors
// that are mistakes of usage or configuration.
package hint

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
)

type hinted struct {
	error
	next string
}

func (h hinted) Unwrap() error { return h.error }

// With returns err with a next step, ideally a command to paste.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost next step attached to err, or "".
func Of(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.next
}

// OneLine returns the first line of err's message with its next step.
func OneLine(err error) string {
	line, _, _ := strings.Cut(strings.TrimSpace(err.Error()), "\n")
	if next := Of(err); next != "" {
		return line + "; " + next
	}
	return line
}

// None marks an error that calls for no next step, such as the user's own "no".
func None(err error) error { return With(err, "") }

// Next returns the next step attached to err. If none was, it returns the one for its cause, or else fallback.
func Next(err error, fallback string) string {
	if h, ok := errors.AsType[hinted](err); ok {
		return h.next
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "check the path; if the file was there a moment ago, run the command again"
	case errors.Is(err, fs.ErrPermission):
		return "check the owner and mode of that path, and of the folders above it"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "make room on that disk, and run the command again"
	}
	return fallback
}

type usage struct{ error }

func (u usage) Unwrap() error { return u.error }

// Usage marks err as wrong usage or configuration, found before anything was
// done, and attaches the next step.
func Usage(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return usage{With(err, format, args...)}
}

// IsUsage reports whether err was marked by Usage.
func IsUsage(err error) bool {
	_, isUsage := errors.AsType[usage](err)
	return isUsage
}
