// Package dialtrace lets the fan-out follow a dial, as net/http/httptrace does a request, without adding to the public API.
package dialtrace

import (
	"context"
	"time"
)

// A Trace is told how a dial goes.
type Trace struct {
	// Silent is called, from another goroutine, when the host has not said a word for a while. It may come late.
	Silent func()
	// FirstAnswer wraps the wait for the first session's answer, after the dial. wait calls silent as a dial calls Silent.
	FirstAnswer func(wait func(silent func()) error) error
	// Spent is called at the end with the part of the time-out that was used: not the time at a prompt or in a queue.
	Spent func(time.Duration)
}

type key struct{}

// With returns a context whose dials tell trace.
func With(ctx context.Context, trace Trace) context.Context {
	return context.WithValue(ctx, key{}, trace)
}

// From returns the context's trace, or one that does nothing.
func From(ctx context.Context) Trace {
	if trace, ok := ctx.Value(key{}).(Trace); ok {
		return trace
	}
	return Trace{Silent: func() {}, FirstAnswer: func(wait func(func()) error) error { return wait(func() {}) }, Spent: func(time.Duration) {}}
}
