// Package fleet works on many hosts at once: it reads fleet.toml, selects hosts,
// and finds free GPUs, deploys, and manages jobs on them, with a result for each host.
package fleet

import (
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/remote"
)

// Options apply to all that a Fleet does.
type Options = hosts.Options

// An Event tells what a host is doing.
type Event = hosts.Event

// A Result is what an operation gave on one host. Value may hold something even if it failed.
type Result[T any] = hosts.Result[T]

// A Status sums up how an operation went on a host.
type Status = hosts.Status

// The statuses of a host.
const (
	OK          = hosts.OK
	Failed      = hosts.Failed
	Unreachable = hosts.Unreachable
	Skipped     = hosts.Skipped
)

// ErrNoFreeGPU says that nothing was started, for want of free cards.
var ErrNoFreeGPU = hosts.ErrNoFreeGPU

// A Fleet is a set of hosts, with at most one connection to each. Its methods
// are to be called one at a time.
type Fleet struct{ pool *hosts.Pool }

// New returns the fleet of targets. It connects when there is work to do.
func New(config *Config, targets []remote.Target, options Options) *Fleet {
	return &Fleet{hosts.New(config, targets, options)}
}

// Close ends all connections. Jobs go on.
func (f *Fleet) Close() error { return f.pool.Close() }
