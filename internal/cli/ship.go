package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/ship"
)

func (a *app) shipCommand() command {
	var o ship.Options
	return command{
		name: "ship", arguments: "IMAGE", summary: "copy an image to every host, with no registry",
		description: `Saves IMAGE once, from this machine's Docker or a host's, and sends it
compressed to all hosts at once. Each gets only the layers that it lacks.

Examples:
  fleet on machines ship bench:2
  fleet on machines ship bench:2 --from gpu1`,
		flags: []cli.Flag{
			textFlag("from", "", "take the image from `HOST`", &o.From),
			boolFlag("all-users", "", "move the tag even if other people's containers use the old image", &o.AllUsers),
			dryRunFlag(&o.DryRun),
		},
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			o.Image = args[0]
			a.term.Steps = !o.DryRun
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				results, err := ship.Run(ctx, pool, o)
				a.term.Shipped(results, o.DryRun)
				return err
			})
		},
	}
}
