package hosts

import (
	"context"
	"errors"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/remote"
)

// A Status sums up how an operation went on a host.
type Status string

// The statuses of a host.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Unreachable Status = "unreachable"
	Skipped     Status = "skipped"
)

// A Result is what an operation gave on one host. Value may hold something even if it failed.
type Result[T any] struct {
	Host     string
	Status   Status
	Err      error // nil when OK
	Warnings []string
	Value    T
}

// A skip is the reason why there was nothing to do on a host.
type skip struct{ error }

// Skip returns an error that gives a host the status Skipped.
func Skip(reason error) error { return skip{reason} }

// StatusOf returns the status of a host whose work ended with err.
func StatusOf(err error) Status {
	_, skipped := errors.AsType[skip](err)
	switch {
	case err == nil:
		return OK
	case skipped:
		return Skipped
	case remote.IsUnreachable(err):
		return Unreachable
	}
	return Failed
}

// ErrInterrupted is the error of work that Ctrl-C ended.
var ErrInterrupted = hint.None(errors.New("interrupted"))

// ResultOf returns a host's result, and moves its warnings there.
func ResultOf[T any](ctx context.Context, h *Host, value T, err error) Result[T] {
	endedByContext := ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
	if endedByContext || errors.Is(err, context.Canceled) {
		err = ErrInterrupted
	}
	result := Result[T]{Host: h.Target.Name, Status: StatusOf(err), Err: err, Warnings: h.warnings, Value: value}
	h.warnings = nil
	return result
}
