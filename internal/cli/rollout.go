package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/hostset"
	"github.com/fleet/fleet/internal/rollout"
	"github.com/fleet/fleet/internal/timing"
	"github.com/fleet/fleet/internal/view"
)

type rolloutFlags struct {
	rollout.Options // its RolloutConfig holds what flags lay over fleet.toml

	cards            gpuprobe.Request
	gpus             *config.CardCount
	noGPU            bool
	privileged, init *bool
	csv              bool
	compare          string
}

func (a *app) rolloutCommand() command {
	o := new(rolloutFlags)
	return command{
		name: "rollout", arguments: "NAME [-- COMMAND]", summary: "replace one container on every host, and time it",
		description: `Starts the container NAME on every host, as [rollout.NAME] in fleet.toml
describes it. Flags override that table. All hosts get the image first. Then
each stops its old container, starts the new one and waits until it is ready.
If that fails, the old one runs again. The container gets no card unless gpus or
--gpus asks for some.

Examples:
  fleet on machines rollout tf --image bench:2 --gpus all -- sleep infinity
  fleet on machines rollout tf --ship --batch 25% --max-failures 0
  fleet on machines rollout tf --repeat 5 --cold --json > before.json
  fleet on machines rollout tf --stop`,
		flags:   slices.Concat(o.rollingFlags(), o.cardFlags(), o.containerFlags(), o.timingFlags(), []cli.Flag{dryRunFlag(&o.DryRun)}),
		minArgs: 1, maxArgs: 1, takesRest: true,
		run: func(ctx context.Context, args []string) error {
			o.Name, o.Command = args[0], a.line.rest
			report, err := a.prepareRollout(o)
			if err != nil {
				return err
			}
			a.term.Steps = !o.DryRun
			defer context.AfterFunc(ctx, func() {
				if o.Cold {
					a.term.Note("waiting for this cold run to end; another Ctrl-C may leave the hosts with no container")
				} else {
					a.term.Note("waiting for the hosts to settle; after another Ctrl-C they do so by themselves")
				}
			})()
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				results, err := rollout.Run(ctx, pool, report.Options)
				a.term.RolledOut(results, report)
				return err
			})
		},
	}
}

func (o *rolloutFlags) rollingFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("image", "", "run `IMAGE`", &o.Image),
		textFlag("pull", "", "`WHEN` to pull it: always, missing (default) or never", &o.Pull),
		boolFlag("ship", "", "copy it from this machine's Docker instead", &o.Ship),
		textFlag("from", "", "ship it from `HOST`", &o.From),
		textFlag("ready", "", "run `COMMAND` in the container until it succeeds", &o.Ready),
		timeoutFlag("ready-timeout", "go back to the old container after `TIME` (default 60s)", &o.ReadyTimeout),
		timeoutFlag("stop-timeout", "kill the old container after `TIME` (default 10s)", &o.StopTimeout),
		timeoutFlag("pull-timeout", "go on without a host whose pull is silent for `TIME` (default 10m)", &o.PullTimeout),
		parsedFlag("batch", "", "swap `N` hosts, or N%, at a time", func(value string) (err error) {
			if percent, found := strings.CutSuffix(value, "%"); found {
				o.BatchPercent, err = parseNumber(percent, 1, 100)
			} else {
				o.Batch, err = parseNumber(value, 1, hostset.MaxHosts)
			}
			return err
		}),
		parsedFlag("max-failures", "", "start no further host after more than `N` have failed; 0 allows none", func(value string) error {
			n, err := parseNumber(value, 0, hostset.MaxHosts)
			o.MaxFailures = &n
			return err
		}),
		boolFlag("adopt", "", "replace a container of yours that no rollout started", &o.Adopt),
		boolFlag("stop", "", "only stop the container", &o.Stop),
	}
}

func (o *rolloutFlags) timingFlags() []cli.Flag {
	return []cli.Flag{
		countFlag("repeat", "", "roll out `N` times, and give statistics", &o.Repeat),
		boolFlag("cold", "", "remove the container and its image before each timed run", &o.Cold),
		boolFlag("csv", "", "print every sample as CSV", &o.csv),
		textFlag("compare", "", "compare the times with `FILE`, saved earlier with --json", &o.compare),
	}
}

func (a *app) prepareRollout(o *rolloutFlags) (report view.RolloutReport, err error) {
	o.Ship = o.Ship || o.From != ""
	switch {
	case o.csv && (a.term.JSON || o.compare != ""):
		return report, hint.Usage(errors.New("--csv goes with neither --json nor --compare"), "leave one of them out")
	case o.Ship && o.Pull != "":
		return report, hint.Usage(errors.New("--ship takes the place of --pull"), "leave one of them out")
	}
	if o.compare != "" {
		report.Before, err = timing.Read(o.compare)
		if err != nil {
			return report, err
		}
	}
	config, err := a.loadConfig()
	if err != nil {
		return report, err
	}
	table, known := config.Rollouts[o.Name]
	if names := slices.Sorted(maps.Keys(config.Rollouts)); !known && names != nil && o.Image == "" && !o.Stop {
		return report, hint.Usage(fmt.Errorf("fleet.toml has no [rollout.%s]", o.Name),
			"it has %s; for another, give --image", strings.Join(names, ", "))
	}
	o.GPUModel, o.GPUMemoryMiB = o.cards.Model, o.cards.MemoryMiB
	report.Options, report.CSV = o.Options, o.csv
	report.Options.RolloutConfig, err = o.over(table)
	return report, err
}
