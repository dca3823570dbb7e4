// Package protocol is what a client and its helper say to each other. The two are always of one
// version. The helper prints a line of JSON for each reply, and the client answers a reply with
// at most one message, as remote.Dialogue frames it.
package protocol

import (
	"errors"

	"github.com/fleet/fleet/internal/hint"
)

// Flag is the first argument of every call of the helper. The second names a command.
const Flag = "--helper"

// Hello is the helper's first line in a dialogue.
const Hello = "fleet-helper ready"

// A Failure is an error on its way from the helper to the client.
type Failure struct {
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	Kind    Kind   `json:"kind,omitempty"`
}

// A Kind is a class of Failure that a client acts on.
type Kind string

// The kinds of Failure.
const (
	// Locked says that another client has the launch lock.
	Locked Kind = "locked"
	// HostFault says that the host cannot start a job just now, though another might.
	HostFault Kind = "host"
	// NoRoom says that the host has too few free cards, or lacks the port.
	NoRoom Kind = "no-room"
)

// Error implements error.
func (f *Failure) Error() string { return f.Message }

// Fail returns err with a kind.
func Fail(kind Kind, err error) *Failure {
	return &Failure{Message: err.Error(), Hint: hint.Of(err), Kind: kind}
}

// FailureOf returns err as the client gets it; nil for nil.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	if failure, ok := err.(*Failure); ok { //nolint:errorlint // a wrapped one has more to say
		return failure
	}
	return Fail(KindOf(err), err)
}

// KindOf returns the kind of the Failure in err, or "".
func KindOf(err error) Kind {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Kind
	}
	return ""
}

// Err returns the failure with its hint; nil for nil.
func (f *Failure) Err() error {
	switch {
	case f == nil:
		return nil
	case f.Hint == "":
		return f
	}
	return hint.With(f, "%s", f.Hint)
}
