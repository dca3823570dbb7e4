package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/enter"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/jobctl"
	"github.com/fleet/fleet/internal/jobssh"
	"github.com/fleet/fleet/internal/userdir"
)

func (a *app) sshConfigCommand() command {
	return command{
		name: "ssh-config", arguments: "JOB", summary: "let ssh, sftp, rsync and VS Code into a running job",
		description: `Prints a 'Host JOB' block for your ssh config. With it ssh, sftp, scp, rsync and
editors land inside the job, with its folder, cards and variables. The host
opens no port. The block also serves the next job of that name.

Examples:
  fleet ssh-config train >> ~/.ssh/config
  ssh train nvidia-smi
  code --remote ssh-remote+train`,
		minArgs: 1, maxArgs: 1,
		run: func(ctx context.Context, args []string) error {
			return a.withOneJob(ctx, args[0], func(pool *hosts.Pool, found []jobctl.Found) error { return a.sshConfig(pool, args[0], found[0]) })
		},
	}
}

func (a *app) sshConfig(pool *hosts.Pool, pattern string, j jobctl.Found) error {
	a.term.RecordJobs(jobctl.Results([]jobctl.Found{j}))
	if err := enter.Check(j.Job); err != nil {
		return err
	}
	keyDir, err := userdir.Path("ssh")
	if err != nil {
		return err
	}
	if _, err := jobssh.HostKey(keyDir); err != nil {
		return err
	}
	var hostNames []string
	for _, h := range pool.Hosts {
		hostNames = append(hostNames, h.Target.Host)
	}
	alias, lookFor := jobssh.Names(j.Job, pattern, hostNames)
	proxy, err := a.proxyCommand(lookFor, j.Host, keyDir)
	if err != nil {
		return err
	}
	block, err := jobssh.Block{Alias: alias, ProxyCommand: proxy, KeyDir: keyDir}.Text()
	if err != nil {
		return err
	}
	a.term.SSHConfig(alias, block)
	return nil
}

// proxyCommand returns a command line that finds the job as this one has, from whatever folder and with whatever variables.
func (a *app) proxyCommand(pattern, hostName, keyDir string) ([]string, error) {
	program, err := stableProgramPath()
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	words := []string{program, "ssh-proxy", pattern, "--first=" + hostName, "--dir=" + dir, "--key-dir=" + keyDir}
	for _, name := range []string{"FLEET_OWNER", "XDG_CONFIG_HOME"} {
		if value := os.Getenv(name); value != "" {
			words = append(words, "--setenv="+name+"="+value)
		}
	}
	for _, flag := range a.line.flags {
		name, _, _ := strings.Cut(flag, "=")
		if !slices.Contains([]string{"--json", "--verbose", "--accept-new"}, name) {
			words = append(words, flag)
		}
	}
	return words, nil
}

// stableProgramPath prefers a link on the PATH to the file behind it, which an upgrade may move.
func stableProgramPath() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	link, _ := exec.LookPath("fleet") // "" leads to no file
	if target, err := filepath.EvalSymlinks(link); err == nil && target == program && filepath.IsAbs(link) {
		return link, nil
	}
	return program, nil
}
