// Package cli turns a command line into one call of package fleet, and its
// outcome into a message and an exit code.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/fleet/fleet/fleet"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/view"
	"github.com/fleet/fleet/remote"
)

// The exit codes; of those that apply, the first in exitCode wins.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitNoFreeGPU   = 4
	exitRunFailed   = 125
	exitInterrupted = 130
)

const sudoPasswordVariable = "FLEET_SUDO_PASSWORD"

// Main runs the command line, without the program's name, and returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the program at once
	context.AfterFunc(ctx, textfile.Interrupt)

	a := &app{term: view.New(), sudoPassword: os.Getenv(sudoPasswordVariable)}
	_ = os.Unsetenv(sudoPasswordVariable) // so that no program that fleet starts has it
	a.finish = a.term.Finish
	// Even a command line that cannot be parsed gets its JSON.
	flags, _ := cutAtDashes(args)
	a.term.JSON = slices.Contains(flags, "--json")
	err := a.run(ctx, args)

	interrupted := ctx.Err() != nil && (!hint.IsUsage(err) || errors.Is(err, textfile.ErrInterrupted))
	if interrupted {
		err = view.ErrInterrupted
	}
	a.finish(err)
	outputErr := a.term.ReportFailedOutput()
	switch code := exitCode(err, interrupted, a.term); {
	case outputErr != nil && a.attached:
		return exitRunFailed
	case outputErr != nil && code != exitUsage && code != exitInterrupted:
		return exitFailed
	case a.jobCode != nil:
		return *a.jobCode
	case a.attached && (code == exitFailed || code == exitUnreachable):
		return exitRunFailed // a job's own code could be either
	default:
		return code
	}
}

func exitCode(err error, interrupted bool, term *view.Terminal) int {
	noFreeGPU := errors.Is(err, fleet.ErrNoFreeGPU)
	switch {
	case hint.IsUsage(err):
		return exitUsage
	case interrupted:
		return exitInterrupted
	case err != nil && !noFreeGPU && !remote.IsUnreachable(err) || term.AnyHost(fleet.Failed):
		return exitFailed
	case remote.IsUnreachable(err) || term.AnyHost(fleet.Unreachable):
		return exitUnreachable
	case noFreeGPU:
		return exitNoFreeGPU
	}
	return 0
}
