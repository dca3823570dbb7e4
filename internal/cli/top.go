package cli

import (
	"context"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hosts"
)

func (a *app) topCommand() command {
	var (
		interval = 2 * time.Second
		count    int
		probe    = hosts.ProbeOptions{NoLinks: true}
	)
	return command{
		name: "top", summary: "watch every card, live",
		description: `Shows every card with its holder, memory and utilisation, full-screen, until you
press q. A host that stops answering is shown as stale until it is back. In a
pipe, top prints a table or a line of JSON every interval.

Example:
  fleet on machines top --interval 5s`,
		flags: []cli.Flag{
			intervalFlag(&interval),
			countFlag("count", "n", "print `N` tables, and end", &count),
			probeFlag(&probe),
		},
		run: func(ctx context.Context, _ []string) error {
			a.noProgress = true
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				// The first probe may ask questions, so it comes before the screen is taken.
				firstLook := pool.FirstLook
				if count > 0 {
					firstLook = pool.Availability // there may be no later table to show a straggler in
				}
				top := a.term.Top(firstLook(ctx, probe))
				var watching sync.WaitGroup
				defer watching.Wait()
				ctx, stop := a.term.WhileWritable(ctx)
				defer stop()
				watching.Go(func() { pool.Watch(ctx, interval, probe, top.Update) })
				return top.Show(ctx, interval, count)
			})
		},
	}
}

func intervalFlag(to *time.Duration) cli.Flag {
	return secondsFlag("interval", "look again every `TIME` (default 2s)", to)
}
