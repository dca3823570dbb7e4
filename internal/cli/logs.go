package cli

import (
	"context"
	"fmt"
	"math"
	"regexp"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/fleet"
)

func (a *app) logsCommand() command {
	var (
		selector fleet.Selector
		options  fleet.LogOptions
		noPrefix bool
	)
	return command{
		name: "logs", arguments: "[JOBS]", summary: "show what jobs print",
		description: `Shows the stdout and stderr of your jobs, also of ended ones.
` + aboutJobs + `

Examples:
  fleet on machines logs train --script fit --tail 5
  fleet on machines logs -f --grep 'loss|Error'`,
		flags: append([]cli.Flag{
			parsedFlag("grep", "", "only the lines that match the regular expression `RE`", func(value string) (err error) {
				if options.Grep, err = regexp.Compile(value); err != nil {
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
			return a.withJobs(ctx, selector, patterns, func(f *fleet.Fleet, listed jobList) error {
				if countJobs(listed, anyJob) == 0 {
					return a.noMatch(listed, patterns)
				}
				writable, stop := a.term.WhileWritable(ctx)
				defer stop()
				read := f.Logs(writable, listed, options, a.term.LogPrinter(listed, !noPrefix))
				if writable.Err() == nil || ctx.Err() != nil {
					a.term.RecordJobs(read)
				}
				return nil
			})
		},
	}
}
