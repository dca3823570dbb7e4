package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/fleet/fleet/internal/enter"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/jobssh"
)

// proxyJobVariable names the job that an ssh-proxy further up is looking for.
const proxyJobVariable = "FLEET_SSH_PROXY"

type proxyOptions struct {
	firstHost, dir, keyDir string
	env                    []string
}

func (a *app) sshProxyCommand() command {
	var options proxyOptions
	return command{
		name: "ssh-proxy", arguments: "JOB", summary: "the ProxyCommand in the block that ssh-config prints",
		description: `Acts as the SSH server of JOB, on stdin and stdout. You do not run it yourself:
ssh does, from the block that 'fleet ssh-config' prints.

Example:
  fleet ssh-config train`,
		flags: []cli.Flag{
			textFlag("first", "", "ask the other hosts only if `HOST` does not run the job", &options.firstHost),
			textFlag("dir", "", "work in `FOLDER`", &options.dir),
			textFlag("key-dir", "", "keep the server's key in `FOLDER`", &options.keyDir),
			listFlag("setenv", "", "set `NAME=VALUE` for fleet itself", &options.env),
		},
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, args []string) error { return a.sshProxy(ctx, args[0], options) },
	}
}

func (a *app) sshProxy(ctx context.Context, pattern string, options proxyOptions) error {
	if term.IsTerminal(int(os.Stdin.Fd())) || a.term.JSON || options.keyDir == "" {
		return hint.Usage(errors.New("ssh-proxy is for ssh to start"), "'fleet ssh-config %s' prints the block that does it", pattern)
	}
	if err := options.apply(pattern); err != nil {
		return err
	}
	hostKey, err := jobssh.HostKey(options.keyDir)
	if err != nil {
		return err
	}
	a.noProgress = true
	serve := func(pool *hosts.Pool, found []jobctl.Found) error {
		j := found[0]
		if err := enter.Check(j.Job); err != nil {
			return err
		}
		host, err := pool.Connect(ctx, j.Host)
		if err != nil {
			return err
		}
		signal.Ignore(os.Interrupt) // Ctrl-C is for ssh, or for sftp, which goes on after it
		return jobssh.Serve(ctx, host, j.Job, hostKey, os.Stdin, os.Stdout)
	}
	selector := new(jobctl.Selector)
	return a.withJobs(ctx, selector, []string{pattern}, func(pool *hosts.Pool) error {
		if first, err := pool.Host(options.firstHost); err == nil && len(pool.Hosts) > 1 {
			listed := jobctl.Jobs(ctx, pool.Subset([]*hosts.Host{first}), *selector)
			if countJobs(listed, isLive) == 1 {
				return serve(pool, jobctl.Meant(listed))
			}
		}
		return a.actOnMeantJobs(ctx, pool, *selector, ifOne(pattern, serve))
	})
}

// apply gives this process the surroundings that ssh-config had.
func (o proxyOptions) apply(pattern string) error {
	// Else fleet's own login would start this command again, without end.
	if os.Getenv(proxyJobVariable) == pattern {
		return hint.Usage(fmt.Errorf("the way to the job %s leads through its own block in the ssh config", pattern),
			"a host has the same name: write another after that block's 'Host'")
	}
	for _, entry := range append(o.env, proxyJobVariable+"="+pattern) {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return hint.Usage(fmt.Errorf("--setenv cannot be %q", entry), "give NAME=VALUE")
		}
	}
	if o.dir == "" {
		return nil
	}
	if err := os.Chdir(o.dir); err != nil {
		return hint.With(fmt.Errorf("the project's folder has gone: %w", err),
			"replace the block by what 'fleet ssh-config %s' prints now", pattern)
	}
	return nil
}
