package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/registry"
)

func (a *app) dockerLoginCommand() command {
	var (
		o         registry.LoginOptions
		fromStdin bool
	)
	return command{
		name: "docker-login", arguments: "[REGISTRY]", summary: "log every host's Docker in to a registry",
		description: `Asks for the password once, and runs docker login on every host, so that builds
there can pull private images. The default registry is Docker Hub.

Examples:
  fleet on machines docker-login
  fleet on machines docker-login nvcr.io -u '$oauthtoken' --password-stdin <key`,
		flags: []cli.Flag{
			textFlag("username", "u", "log in to the registry as `USER`", &o.User),
			boolFlag("password-stdin", "", "read the password or token from stdin", &fromStdin),
			dryRunFlag(&o.DryRun),
		},
		maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			o.Registry = strings.Join(args, "")
			return a.withPool(ctx, func(pool *hosts.Pool) error {
				if !o.DryRun {
					if err := a.askCredentials(ctx, &o, fromStdin); err != nil {
						return err
					}
				}
				a.term.LoggedIn(registry.Login(ctx, pool, o), o)
				return nil
			})
		},
	}
}

func (a *app) askCredentials(ctx context.Context, o *registry.LoginOptions, fromStdin bool) (err error) {
	const form = "pass --username USER and --password-stdin"
	prompter := a.term.Prompter()
	if prompter == nil && (o.User == "" || !fromStdin) {
		return hint.Usage(errors.New("this needs a user and a password, and there is no terminal to ask on"), form)
	}
	if o.User == "" {
		o.User, err = prompter.Line(ctx, "Registry user:")
		if err != nil {
			return err
		}
	}
	o.User = strings.TrimSpace(o.User)
	if fromStdin {
		o.Password, err = readPassword(ctx)
	} else if o.User != "" {
		o.Password, err = prompter.Secret(ctx, "Registry password for "+o.User+":")
	}
	if err == nil && (o.User == "" || o.Password == "") {
		return hint.Usage(errors.New("the user or the password is empty"), "type both, or "+form)
	}
	return err
}

// readPassword keeps inner line ends, since some registries take a whole JSON key.
func readPassword(ctx context.Context) (string, error) {
	const longest = 1 << 20
	var text []byte
	failure := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(os.Stdin, longest))
		failure <- err
	}()
	select {
	case err := <-failure:
		return strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
