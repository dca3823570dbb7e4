package cli

import (
	"context"
	"fmt"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
	spoolclient "github.com/fleet/fleet/internal/spool/client"
)

func (a *app) attachCommand() command {
	return command{
		name: "attach", arguments: "JOB", summary: "go back to a job's terminal or output",
		description: `Brings back the terminal of a shell or of 'run -t', as it was. To leave it with
the job still running, press Enter, then ~ and a dot.

For any other job, it shows the output from the start, and Ctrl-C leaves the job
running. When the job ends, attach returns its exit code.

Examples:
  fleet attach shell
  fleet on gpu1 attach alice_run_train_0`,
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			a.attached = true
			return a.withOneJob(ctx, args[0], func(pool *hosts.Pool, found []jobctl.Found) error { return a.attachAgain(ctx, pool, found) })
		},
	}
}

func (a *app) attachAgain(ctx context.Context, pool *hosts.Pool, found []jobctl.Found) error {
	j := found[0]
	how := followOptions{stops: func() bool { return false }}
	switch {
	case j.Kind == spoolclient.Kind:
		return hint.Usage(fmt.Errorf("%s is a batch, which has no output of its own", j.Name),
			"'fleet batch FILE' follows it, and 'fleet logs' shows its tasks' output")
	case j.Node != nil && j.Scheduled == nil:
		return a.attachRanks(ctx, pool, jobctl.Results(found), how)
	}
	how.mayHaveTerminal = a.term.CanLend() && j.Managed && j.Scheduled == nil && !j.State.Ended()
	return a.attach(ctx, pool, jobctl.Results(found)[0], how)
}
