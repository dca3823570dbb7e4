package report

import (
	"errors"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/remote"
)

// The exit codes.
const (
	ExitFailed      = 1
	ExitUsage       = 2
	ExitUnreachable = 3
	ExitNoFreeGPU   = 4
	ExitRunFailed   = 125
	ExitInterrupted = 130
)

// An Ending is how a command ended, besides its hosts' results.
type Ending struct {
	Err          error
	Interrupted  bool
	OutputFailed bool // stdout could not be written
	Attached     bool // the command ends with its job's code
	JobCode      *int // nil unless that job's end was seen
}

// ExitCode returns the code that the command exits with.
func (r *Report) ExitCode(end Ending) int {
	code := r.ownCode(end)
	switch {
	case end.OutputFailed && end.Attached:
		return ExitRunFailed
	case end.OutputFailed && code != ExitUsage && code != ExitInterrupted:
		return ExitFailed
	case end.JobCode != nil:
		return *end.JobCode
	case end.Attached && (code == ExitFailed || code == ExitUnreachable):
		return ExitRunFailed // a job's own code could be either
	default:
		return code
	}
}

// ownCode returns the first of fleet's codes that applies.
func (r *Report) ownCode(end Ending) int {
	noFreeGPU := errors.Is(end.Err, hosts.ErrNoFreeGPU)
	unreachable := remote.IsUnreachable(end.Err)
	failed := end.Err != nil && !noFreeGPU && !unreachable
	switch {
	case hint.IsUsage(end.Err):
		return ExitUsage
	case end.Interrupted:
		return ExitInterrupted
	case failed || r.Count(hosts.Failed) > 0:
		return ExitFailed
	case unreachable || r.Count(hosts.Unreachable) > 0:
		return ExitUnreachable
	case noFreeGPU:
		return ExitNoFreeGPU
	}
	return 0
}
