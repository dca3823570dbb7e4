package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/filecopy"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
)

func (a *app) putCommand() command {
	var o filecopy.Options
	return command{
		name: "put", arguments: "FILE... [TO]", summary: "copy files and folders to every host",
		description: `Copies files, folders and globs to every host, with their modes and times. Each
file appears whole or not at all. As with cp, TO is the folder to copy into if
it is one or ends in a slash. Otherwise it is the new name. A relative TO starts
at your home on the host, which is also the default.

Examples:
  fleet on machines put data configs/*.yml /scratch/alice/
  fleet on machines put --sudo daemon.json /etc/docker/daemon.json`,
		flags:   []cli.Flag{dryRunFlag(&o.DryRun)},
		minArgs: 1, maxArgs: many,
		run: func(ctx context.Context, args []string) error {
			if err := splitPlaces(&o, args, "~/"); err != nil {
				return err
			}
			// As after "fleet put *.py", which names no place.
			mayRename := len(o.Sources) == 1 && (path.IsAbs(o.To) || path.Clean(o.To) == path.Clean(o.Sources[0]))
			if info, err := os.Stat(o.To); err == nil && info.Mode().IsRegular() && !mayRename {
				return hint.Usage(fmt.Errorf("the last argument is the place on the hosts, but %s is a file here", o.To),
					"add the folder, such as . for the login's home; to copy one file to that name, write '~/%s'", o.To)
			}
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				results, err := filecopy.Put(ctx, pool, o)
				if err == nil {
					a.term.Copied(results, o.DryRun)
				}
				return err
			})
		},
	}
}

func (a *app) getCommand() command {
	var o filecopy.Options
	return command{
		name: "get", arguments: "PATH... [DIR]", summary: "copy files and folders from every host",
		description: `Copies files, folders and globs from every host to DIR/HOST/, with their modes
and times. DIR is the working folder by default. Put quotes around a glob or ~,
so that the hosts expand it and not your shell.

Examples:
  fleet on machines get /var/log/nvidia-installer.log
  fleet on machines get 'runs/*/metrics.csv' collected`,
		flags:   []cli.Flag{dryRunFlag(&o.DryRun)},
		minArgs: 1, maxArgs: many,
		run: func(ctx context.Context, args []string) error {
			if err := splitPlaces(&o, args, "."); err != nil {
				return err
			}
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				a.term.Copied(filecopy.Get(ctx, pool, o), o.DryRun)
				return nil
			})
		},
	}
}

// splitPlaces takes the last of several arguments as where the others go.
func splitPlaces(o *filecopy.Options, args []string, defaultTo string) error {
	if slices.Contains(args, "") {
		return hint.Usage(errors.New("a path is empty"), "check the variables on the command line")
	}
	o.Sources, o.To = args, defaultTo
	if len(args) > 1 {
		o.Sources, o.To = args[:len(args)-1], args[len(args)-1]
	}
	return nil
}
