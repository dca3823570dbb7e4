package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/starter"
	"github.com/fleet/fleet/internal/view"
)

func (a *app) initCommand() command {
	var (
		from   string
		dryRun bool
	)
	return command{
		name: "init", summary: "write a fleet.toml, and a small project if there is none",
		description: `Writes a commented fleet.toml in this folder, with the hosts of 'on SET' as its
default. A folder without a compose file also gets a small project that deploys.
No file is ever overwritten.

Examples:
  fleet on 'gpu[1-4]' init
  fleet init --from start_containers.yaml`,
		flags: []cli.Flag{
			textFlag("from", "", "turn start_containers.py's YAML `FILE` into a rollout", &from),
			dryRunFlag(&dryRun),
		},
		run: func(context.Context, []string) error { return a.initProject(from, dryRun) },
	}
}

func (a *app) initProject(from string, dryRun bool) error {
	file := cmp.Or(a.configFile, config.FileName)
	existing := ""
	if _, err := os.Stat(file); err == nil {
		existing = file
	}
	cfg, err := config.Load(".", existing)
	if err != nil {
		return err
	}
	hosts, err := a.namedHosts(cfg)
	if err != nil {
		return err
	}
	if from != "" {
		return a.importScript(from, file, hosts, dryRun)
	}
	text, err := starter.Config(hosts)
	if err != nil {
		return err
	}
	var folders config.Deploy
	above := filepath.Join(cfg.Root, config.FileName)
	if existing != "" {
		folders = cfg.Deploy
	} else if _, err := os.Stat(above); err == nil && a.configFile == "" {
		a.term.Warn("in this folder, the new fleet.toml takes the place of " + above)
	}
	if existing != "" && hosts != nil {
		a.term.Warn(file + " stays as it is, so add the hosts under [groups] yourself")
	}

	project := starter.Project(filepath.Dir(file), folders.DockerDir, folders.ScriptsDir)
	files, err := starter.Write(append([]starter.File{{Path: file, Text: text}}, project...), dryRun)
	next := []string{"fleet availability"}
	if hosts == nil && existing == "" && cfg.Default == "" {
		next = []string{"name your hosts in " + file + ", or begin each command with 'fleet on HOSTS'", next[0]}
	}
	if project != nil {
		next = append(next, "fleet deploy train --script hello -n 1", "fleet logs train")
	}
	a.term.Initialized(files, next, dryRun, err == nil)
	return err
}

func (a *app) importScript(from, file string, hosts []string, dryRun bool) error {
	script, err := starter.ReadScript(from, hosts)
	if err != nil {
		return err
	}
	text, err := script.Config()
	if err != nil {
		return err
	}
	files, err := starter.Write([]starter.File{{Path: file, Text: text}}, dryRun)
	if err == nil && files[0].Kept {
		return hint.Usage(fmt.Errorf("%s exists, and init overwrites nothing", file),
			"write another with --config imported.toml, and copy its [rollout] table over")
	}
	rollout := "fleet rollout " + script.Name
	if a.configFile != "" {
		rollout += " --config " + file
	}
	if script.NoStart {
		a.term.Warn("fleet.toml has no key for nostart; to only stop the container, run '" + rollout + " --stop'")
	}
	a.term.Initialized(files, []string{rollout + " --dry-run", rollout + " --adopt, if the script's container still runs"}, dryRun, err == nil)
	return err
}

// namedHosts returns the hosts that the command line names, as a group's members, or nil.
func (a *app) namedHosts(cfg *config.Config) ([]string, error) {
	if !a.namesHosts() && len(a.exclude) == 0 {
		return nil, nil
	}
	targets, err := a.selectHosts(cfg)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, target := range targets {
		// Not target.Name: in a host file, that may be an alias which means nothing elsewhere.
		name := target.Host
		if target.Port != 0 {
			name = net.JoinHostPort(name, strconv.Itoa(target.Port))
		}
		names = append(names, strings.TrimPrefix(target.User+"@"+name, "@"))
	}
	// Ranges sort their hosts, and the order gives a rollout its ranks.
	folded := []string{view.FoldHosts(names)}
	if same, err := cfg.Select(folded, nil); err == nil && len(names) > 2 && slices.Equal(same, targets) {
		return folded, nil
	}
	return names, nil
}
