package cli

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/batch"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
)

func (a *app) logsCommand() command {
	var (
		selector jobctl.Selector
		options  jobctl.LogOptions
		noPrefix bool
	)
	return command{
		name: "logs", arguments: "[JOBS]", summary: "show what jobs print",
		description: `Shows the stdout and stderr of your jobs, including ended ones.
` + aboutJobs + `
Name a batch for all its tasks, or BATCH/TASK for one.

Examples:
  fleet on machines logs train --script fit --tail 5
  fleet on machines logs -f --grep 'loss|Error'`,
		flags: append([]cli.Flag{
			parsedFlag("grep", "", "only the lines that match the regular expression `RE`", func(value string) (err error) {
				options.Grep, err = regexp.Compile(value)
				if err != nil {
					return fmt.Errorf("put a backslash before what is meant as plain text: %w", err)
				}
				return nil
			}),
			boolFlag("follow", "f", "go on until the jobs end", &options.Follow),
			parsedFlag("tail", "n", "only the last `N` lines of each job", func(value string) error {
				n, err := parseNumber(value, 0, math.MaxInt32)
				options.Tail = &n
				return err
			}),
			boolFlag("no-prefix", "", "leave out the host and job before each line", &noPrefix),
			stateFlag(&selector.States),
		}, selectorFlags(&selector)...),
		maxArgs: many,
		run: func(ctx context.Context, patterns []string) error {
			for i, pattern := range patterns {
				patterns[i] = batch.JobPattern(pattern)
			}
			return a.withJobs(ctx, &selector, patterns, func(pool *hosts.Pool) error { return a.logs(ctx, pool, selector, options, !noPrefix) })
		},
	}
}

func (a *app) logs(ctx context.Context, pool *hosts.Pool, selector jobctl.Selector, options jobctl.LogOptions, withPrefix bool) error {
	options.Redraws = true
	writable, stop := a.term.WhileWritable(ctx)
	defer stop()
	var printing sync.Mutex // so that a job's lines stay together
	read := jobctl.ActOnJobs(writable, pool, selector, func(turn jobctl.Turn) jobList {
		if !options.Follow {
			printing.Lock()
			defer printing.Unlock()
		}
		return jobctl.Logs(writable, turn.Pool, turn.Listed, options, a.term.LogPrinter(turn.Listed, withPrefix))
	})
	a.term.EndLogs()
	switch {
	case writable.Err() != nil && ctx.Err() == nil: // the failed output is the error
	case countJobs(read, anyJob) == 0:
		return a.noMatch(ctx, pool, selector, read)
	default:
		a.term.RecordJobs(read)
		if !options.Follow {
			a.term.NotePendingJobs(read)
		}
	}
	return nil
}
