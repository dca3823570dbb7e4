package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/keymgmt"
	"github.com/fleet/fleet/keys"
)

func (a *app) keysCommand() command {
	return command{
		name: "keys", summary: "manage fleet's own keypair, and logins between hosts",
		description: `fleet can keep a keypair of its own in ~/.config/fleet/keys, and then logs in
with it wherever it is registered. All of these commands are safe to repeat.

Examples:
  fleet on machines keys setup
  fleet on machines keys rotate`,
		subcommands: []command{a.keysSetupCommand(), a.keysStatusCommand(), a.keysRotateCommand(), a.keysRevokeCommand(), a.keysMeshCommand()},
	}
}

func keyTypeFlag(usage string, to *keys.Type) cli.Flag {
	return parsedFlag("type", "", "make a key of `TYPE`, ed25519 or rsa "+usage, func(value string) error {
		*to = keys.Type(value)
		if *to != keys.Ed25519 && *to != keys.RSA {
			return errors.New("the types are ed25519 and rsa")
		}
		return nil
	})
}

// onKeys runs work, and shows its report if it got as far as the hosts.
func (a *app) onKeys(ctx context.Context, work func(*hosts.Pool) (keymgmt.Report, error), show func(keymgmt.Report)) error {
	return a.withNewLogins(ctx, func(pool *hosts.Pool) error {
		report, err := work(pool)
		if report.Hosts != nil {
			show(report)
		}
		return err
	})
}

func (a *app) keysSetupCommand() command {
	var o keymgmt.SetupOptions
	return command{
		name: "setup", summary: "make the keypair, and register it on the hosts",
		description: `Makes fleet's keypair if there is none, and adds it to each host's
~/.ssh/authorized_keys by whatever login works today, a password included.
It then checks that the key alone logs in.

Examples:
  fleet on machines keys setup
  fleet on alice@dgx keys setup -i ~/cloud.pem`,
		flags: []cli.Flag{keyTypeFlag("(default ed25519)", &o.Type), dryRunFlag(&o.DryRun)},
		run: func(ctx context.Context, _ []string) error {
			a.term.Steps = !o.DryRun
			return a.onKeys(ctx, func(pool *hosts.Pool) (keymgmt.Report, error) { return keymgmt.Setup(ctx, pool, o) },
				func(report keymgmt.Report) { a.term.KeysSetUp(report, o.DryRun) })
		},
	}
}

func (a *app) keysStatusCommand() command {
	return command{
		name: "status", summary: "show where the key logs in",
		description: `Shows fleet's key, whether it alone logs in to each host, where else it is
registered, and how far a rotation has come. It changes nothing.

Example:
  fleet on machines keys status`,
		run: func(ctx context.Context, _ []string) error {
			return a.onKeys(ctx, func(pool *hosts.Pool) (keymgmt.Report, error) { return keymgmt.Status(ctx, pool) }, a.term.KeyStatus)
		},
	}
}

func (a *app) keysRotateCommand() command {
	var o keymgmt.RotateOptions
	return command{
		name: "rotate", summary: "replace the keypair on every host that has it",
		description: `Replaces fleet's keypair on every host where it is registered, also outside SET.
The old key stays everywhere until the new one has logged in on all of them.
If a host is missed or the command is interrupted, run it again to finish.

Examples:
  fleet on machines keys rotate
  fleet on machines keys rotate --type rsa`,
		flags: []cli.Flag{
			keyTypeFlag("(default: as the old key)", &o.Type),
			boolFlag("cancel", "", "undo a rotation that is waiting for a host", &o.Cancel),
			dryRunFlag(&o.DryRun),
		},
		run: func(ctx context.Context, _ []string) error {
			a.term.Steps = !o.DryRun
			o.Exclude = a.exclude
			return a.onKeys(ctx, func(pool *hosts.Pool) (keymgmt.Report, error) { return keymgmt.Rotate(ctx, pool, o) },
				func(report keymgmt.Report) { a.term.KeysRotated(report, o) })
		},
	}
}

func (a *app) keysRevokeCommand() command {
	var o keymgmt.RevokeOptions
	return command{
		name: "revoke", summary: "take the key off the hosts",
		description: `Takes fleet's key out of each host's authorized_keys. It keeps the key if you
have no other way to log in, or if a host outside SET shares that file.

Examples:
  fleet on gpu3 keys revoke
  fleet on scrapped keys revoke --forget`,
		flags: []cli.Flag{
			boolFlag("force", "", "remove it even if that may lock you out", &o.Force),
			boolFlag("forget", "", "only drop the hosts from fleet's record, for hosts that are gone", &o.Forget),
			dryRunFlag(&o.DryRun),
		},
		run: func(ctx context.Context, _ []string) error {
			if o.Force && o.Forget {
				return hint.Usage(errors.New("--force removes the key from a host, and --forget leaves it there"), "pass one of them")
			}
			a.term.Steps = !o.DryRun
			return a.onKeys(ctx, func(pool *hosts.Pool) (keymgmt.Report, error) { return keymgmt.Revoke(ctx, pool, o) },
				func(report keymgmt.Report) { a.term.KeysRevoked(report, o) })
		},
	}
}

func (a *app) keysMeshCommand() command {
	var o keymgmt.MeshOptions
	return command{
		name: "mesh", summary: "let the hosts log in to each other, as MPI needs",
		description: `Lets each host run 'ssh OTHER' with no question. Each makes its own keypair,
and learns the others' public keys, host keys and names; no private key travels.
Whoever controls your login on one of the hosts can then use it on all.

Examples:
  fleet on 'gpu[1-4]' keys mesh
  fleet on 'gpu[1-4]' keys mesh --remove`,
		flags: []cli.Flag{boolFlag("remove", "", "take the hosts out of the mesh", &o.Remove), dryRunFlag(&o.DryRun)},
		run: func(ctx context.Context, _ []string) error {
			a.term.Steps = !o.DryRun
			return a.withNewLogins(ctx, func(pool *hosts.Pool) error {
				results, err := keymgmt.Mesh(ctx, pool, o)
				if err == nil {
					a.term.Meshed(results, o)
				}
				return err
			})
		},
	}
}
