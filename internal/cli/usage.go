package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/units"
	"github.com/fleet/fleet/internal/usage"
	"github.com/fleet/fleet/internal/view"
)

func (a *app) usageCommand() command {
	o := view.UsageOptions{By: usage.ByUser, From: time.Now().AddDate(0, 0, -30)}
	return command{
		name: "usage", summary: "show who has used the cards",
		description: `Adds up the GPU-hours of everybody's fleet jobs, including running ones. It also
shows how busy their cards were and how long they waited. A job that shares a
card is counted for its share.

Examples:
  fleet on machines usage
  fleet on machines usage --since 7d --by project
  fleet on machines usage --since 2026-01-01 --csv > usage.csv`,
		flags: []cli.Flag{
			parsedFlag("since", "", "count from `WHEN`: a time ago or a date (default 30d)", func(value string) (err error) {
				o.From, err = units.ParseSince(value, time.Now())
				return err
			}),
			parsedFlag("by", "", "group by `KIND`: user, project or host (default user)", func(value string) error {
				o.By = usage.By(value)
				if !slices.Contains([]usage.By{usage.ByUser, usage.ByProject, usage.ByHost}, o.By) {
					return errors.New("give user, project or host")
				}
				return nil
			}),
			boolFlag("csv", "", "print CSV", &o.AsCSV),
		},
		run: func(ctx context.Context, _ []string) error {
			if err := a.checkOneFormat(o.AsCSV); err != nil {
				return err
			}
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				a.term.Usage(pool.Ledgers(ctx, o.From), o)
				return nil
			})
		},
	}
}
