// Package cli turns a command line into one operation on a pool of hosts, and its
// outcome into a message and an exit code.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobnames"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/view"
)

const sudoPasswordVariable = "FLEET_SUDO_PASSWORD"

// Main runs the command line, without the program's name, and returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the program at once
	context.AfterFunc(ctx, textfile.Interrupt)

	a := newApp()
	a.sudoPassword = os.Getenv(sudoPasswordVariable)
	_ = os.Unsetenv(sudoPasswordVariable) // so that no program that fleet starts has it
	// Even a command line that cannot be parsed gets its JSON.
	flags, _ := cutAtDashes(args)
	a.term.JSON = slices.Contains(flags, "--json")
	err := a.run(ctx, args)

	interrupted := ctx.Err() != nil && (!hint.IsUsage(err) || errors.Is(err, textfile.ErrInterrupted))
	if interrupted {
		err = hosts.ErrInterrupted
	}
	a.finish(err)
	outputErr := a.term.ReportFailedOutput()
	return a.report.ExitCode(report.Ending{
		Err: err, Interrupted: interrupted, OutputFailed: outputErr != nil, Attached: a.attached, JobCode: a.jobCode,
	})
}

func newApp() *app {
	a := &app{report: new(report.Report), jobNames: jobnames.NewSeen()}
	a.term = view.New(a.report)
	a.finish = a.term.Finish
	return a
}
