// Package hint attaches the user's next step to an error, and marks the errors
// that are mistakes of usage or configuration.
package hint

import (
	"errors"
	"fmt"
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
	var h hinted
	if errors.As(err, &h) {
		return h.next
	}
	return ""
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
	var u usage
	return errors.As(err, &u)
}
