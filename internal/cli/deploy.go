package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/launch/deploy"
)

func (a *app) deployCommand() command {
	var o deploy.Options
	return command{
		name: "deploy", arguments: "SERVICE [--script NAME] [-- ARGS]", summary: "fill free cards with a Compose service",
		description: `Uploads the project, builds SERVICE if it changed, and starts a container on
each free card or group of cards. With --script, the container runs
python3 /scripts/NAME.py ARGS. Otherwise the service's own command runs, and its
port 8888 is published. Ports that the compose file lists are published on free
loopback ports of the host. 'fleet tunnel' opens them all.

Examples:
  fleet on machines deploy train --script fit -- --epochs 10
  fleet on machines deploy train --script fit --gpus 2 --total 3 --wait
  fleet on gpu1 deploy notebook -n 1`,
		flags: slices.Concat([]cli.Flag{
			textFlag("script", "", "run scripts/`NAME`.py", &o.Script),
			countFlag("per-host", "n",
				fmt.Sprintf("start at most `N` jobs on a host (default %d; 1 with --no-gpu or --share)", deploy.DefaultPerHost), &o.PerHost),
			countFlag("total", "", "start exactly `N` jobs, on the least loaded hosts, or none", &o.Total),
			boolFlag("wait", "", "wait in the queue until cards are free", &o.Wait),
			notifyFlag(&o.Notify),
		}, cardFlags(&o.GPUs, &o.NoGPU), turnFlags(&o.Turn), []cli.Flag{
			listFlag("env", "e", "set `NAME=VALUE` in the containers; NAME alone takes your shell's", &o.Env),
			listFlag("file", "f", "merge the compose `FILE` into the project's", &o.Files),
			boolFlag("no-deps", "", "do not start the services that SERVICE depends on", &o.NoDeps),
			boolFlag("no-cache", "", "build again, from scratch", &o.NoCache),
			boolFlag("pull", "", "build again, on the newest base images", &o.Pull),
			textFlag("build-on", "", "build once, on `HOST`, and ship the image to the others", &o.BuildOn),
			boolFlag("build-ssh", "", "forward your ssh agent to the build", &o.BuildSSH),
			portFlag(fmt.Sprintf("publish a notebook on `PORT` or the next free one (default %d + the card's index)", deploy.FirstPort), &o.Port),
			textFlag("bind", "", "publish ports on the host's `ADDRESS` (default 127.0.0.1)", &o.Bind),
			boolFlag("no-port", "", "publish no port", &o.NoPort),
			textFlag("token", "", "set JUPYTER_TOKEN to `TEXT` (default: your shell's, the project's, or a random one)", &o.Token),
			probeFlag(&o.Probe),
			dryRunFlag(&o.DryRun),
		}),
		minArgs: 1, maxArgs: 1, takesRest: true,
		run: func(ctx context.Context, args []string) error {
			o.Service, o.Args = args[0], a.line.rest
			o.OnUpload = a.term.WouldUpload
			if err := prepareDeploy(&o); err != nil {
				return err
			}
			a.term.Steps = !o.DryRun
			a.forwardsAgent = o.BuildSSH
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				results, err := deploy.Run(ctx, pool, o)
				a.term.Deployed(results, o.DryRun)
				return err
			})
		},
	}
}

// prepareDeploy refuses flags that contradict each other, and takes variables from the caller's environment.
func prepareDeploy(o *deploy.Options) (err error) {
	switch {
	case o.Script != "" && (o.Port != 0 || o.Bind != "" || o.Token != ""):
		return hint.Usage(errors.New("--port, --bind and --token are for notebooks, not for --script"), "leave them out")
	case o.NoPort && (o.Port != 0 || o.Bind != ""):
		return hint.Usage(errors.New("--no-port goes with neither --port nor --bind"), "leave one of them out")
	}
	if !slices.ContainsFunc(o.Env, func(entry string) bool { return strings.HasPrefix(entry, "JUPYTER_TOKEN=") }) {
		o.Token = cmp.Or(o.Token, os.Getenv("JUPYTER_TOKEN"))
	}
	for i, file := range o.Files {
		o.Files[i], err = filepath.Abs(file)
		if err != nil {
			return err
		}
	}
	if err := checkCardFlags(o.GPUs, o.NoGPU); err != nil {
		return err
	}
	return inheritEnv(o.Env)
}
