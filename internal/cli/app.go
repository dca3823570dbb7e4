package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/dpdispatcher"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/hostset"
	"github.com/fleet/fleet/internal/jobnames"
	"github.com/fleet/fleet/internal/report"
	"github.com/fleet/fleet/internal/view"
	"github.com/fleet/fleet/remote"
)

// An app is one run of the program.
type app struct {
	term   *view.Terminal
	report *report.Report

	include, exclude []string // sets of hosts
	hostFiles        []string
	hostFilesRead    []*hostset.File
	hostsImplied     bool // include came from --machine, not from the user
	configFile       string
	machineFile      string
	machine          *dpdispatcher.Machine
	parallel         int
	sudo             bool
	sudoPassword     string
	ssh              remote.Options
	forwardsAgent    bool
	needsNewLogins   bool

	line     commandLine
	jobNames *jobnames.Seen
	// noProgress is for output that another program may be writing to the same terminal.
	noProgress bool
	// finish writes the error and the JSON document.
	finish func(error)
	// attached is set by a run that ends with its job's code, which is then jobCode.
	attached bool
	jobCode  *int
}

// A command has either a run function or subcommands.
type command struct {
	name, alias string
	arguments   string // as the usage line shows them
	summary     string
	description string // ends with an example
	flags       []cli.Flag
	subcommands []command

	minArgs, maxArgs int  // maxArgs may be many
	takesRest        bool // words may follow "--"
	run              func(ctx context.Context, args []string) error
}

const many = -1

func (a *app) commands() []command {
	return []command{
		a.availabilityCommand(), a.deployCommand(), a.runCommand(), a.batchCommand(), a.topCommand(), a.queueCommand(), a.holdCommand(),
		a.shellCommand(), a.attachCommand(), a.rolloutCommand(), a.shipCommand(), a.initCommand(),
		a.psCommand(), a.logsCommand(), a.stopCommand(), a.killCommand(), a.fetchCommand(), a.tunnelCommand(), a.cleanCommand(),
		a.sshConfigCommand(), a.sshProxyCommand(), a.webCommand(),
		a.waitCommand(), a.resultsCommand(), a.showCommand(), a.rerunCommand(), a.usageCommand(),
		a.execCommand(), a.putCommand(), a.getCommand(), a.dockerLoginCommand(),
		a.keysCommand(), a.doctorCommand(), a.disconnectCommand(), a.hostsCommand(), a.completionCommand(), a.versionCommand(),
	}
}

func (a *app) commonFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("hosts", "H", "work on `SET`, as 'on SET' does", &a.include),
		listFlag("exclude", "x", "leave out `SET`, as 'excluding SET' does", &a.exclude),
		listFlag("hostfile", "", "read hosts from `FILE`: a list, an MPI hostfile or an Ansible inventory", &a.hostFiles),
		boolFlag("json", "", "print one JSON document", &a.term.JSON),
		countFlag("parallel", "", fmt.Sprintf("work on `N` hosts at a time (default %d)", hosts.DefaultParallel), &a.parallel),
		secondsFlag("connect-timeout", "give up on a host that has not logged in and shown its cards after `TIME` (default 10s)", &a.ssh.Timeout),
		textFlag("config", "", "read `FILE` as the project's fleet.toml", &a.configFile),
		textFlag("machine", "", "take the host and its folder from dpdispatcher's `FILE`", &a.machineFile),
		textFlag("ssh-config", "F", "read `FILE` as the ssh config", &a.ssh.ConfigFile),
		textFlag("login", "l", "log in as `USER`", &a.ssh.User),
		listFlag("identity", "i", "log in with the key in `FILE`", &a.ssh.IdentityFiles),
		textFlag("jump", "J", "connect through `HOSTS`", &a.ssh.Jump),
		boolFlag("accept-new", "", "trust and record host keys that are not known yet", &a.ssh.AcceptNew),
		boolFlag("sudo", "", "be root in exec, put and get; elsewhere, use Docker through sudo", &a.sudo),
		boolFlag("verbose", "v", "show each step, and whole build logs", &a.term.Verbose),
	}
}

func (a *app) run(ctx context.Context, args []string) (err error) {
	commands, common := a.commands(), a.commonFlags()
	if len(args) > 0 && args[0] == completeWord {
		a.term.JSON = false
		a.term.Help(complete(args[1:], commands, common))
		return nil
	}
	a.line, err = parseCommandLine(args, commands, common)
	if err != nil {
		return err
	}
	if a.line.help {
		a.term.JSON = false
		a.term.Help(help(a.line, commands, common))
		return nil
	}
	c := a.line.command
	if err := a.checkArguments(c); err != nil {
		return err
	}
	program := &cli.App{
		Name: "fleet", Flags: slices.Concat(c.flags, common), HideHelp: true, DisableSliceFlagSeparator: true,
		ExitErrHandler: func(*cli.Context, error) {},
		OnUsageError:   func(_ *cli.Context, err error, _ bool) error { return hint.Usage(err, "%s", a.line.helpHint()) },
		Action:         func(*cli.Context) error { return c.run(ctx, a.line.arguments) },
	}
	return program.RunContext(ctx, append([]string{program.Name}, a.line.flags...))
}

func (a *app) checkArguments(c command) error {
	line := &a.line
	if !c.takesRest {
		line.arguments = append(line.arguments, line.rest...)
		line.rest = nil
	}
	usage := "usage: " + line.usage()
	switch {
	case len(line.arguments) < c.minArgs:
		missing := strings.TrimSuffix(strings.Fields(c.arguments)[len(line.arguments)], "...")
		return hint.Usage(fmt.Errorf("%s needs %s", line.name(), missing), "%s", usage)
	case c.maxArgs == many || len(line.arguments) <= c.maxArgs:
		return nil
	}
	extra := line.arguments[c.maxArgs]
	unexpected := fmt.Errorf("%s does not take the argument %q", line.name(), extra)
	if extra == "on" || extra == "excluding" {
		return hint.Usage(unexpected, "hosts come first: fleet on SET excluding SET %s", line.name())
	}
	if c.name == "deploy" && !slices.ContainsFunc(line.flags, func(flag string) bool { return strings.HasPrefix(flag, "--script=") }) {
		return hint.Usage(unexpected, "name a script with its flag: fleet deploy %s --script %s", line.arguments[0], extra)
	}
	return hint.Usage(unexpected, "%s", usage)
}

// withPool runs work on the hosts that the command line selects.
func (a *app) withPool(ctx context.Context, work func(*hosts.Pool) error) error {
	cfg, targets, err := a.loadHosts()
	if err != nil {
		return err
	}
	options := hosts.Options{SSH: a.ssh, Parallel: a.parallel, Sudo: a.sudo, SudoPassword: a.sudoPassword, OnList: a.jobNames.Listed}
	if !a.noProgress {
		options.Progress = a.term.Progress
	}
	options.SSH.KeepAgent = !a.forwardsAgent
	if !a.needsNewLogins {
		options.SSH.KeepFor = cfg.KeepFor()
	}
	options.SSH.Prompter = a.term.Prompter()
	options.SSH.Warn = a.term.Warn
	options.SSH.Logf = a.term.Logf
	if err := checkFilesExist(append(slices.Clone(a.ssh.IdentityFiles), a.ssh.ConfigFile)); err != nil {
		return err
	}
	pool := hosts.New(cfg, targets, options)
	defer pool.Close()
	defer a.jobNames.Save()
	named := a.include
	if !a.namesHosts() {
		named = []string{cfg.Default}
	}
	if err := pool.CheckNames(ctx, named); err != nil {
		return err
	}
	err = work(pool)
	if a.hasFallenBackOnLocal(cfg) && (errors.Is(err, hosts.ErrNoFreeGPU) || errors.Is(err, errNoJobMatches)) {
		return hint.With(err, "%s", strings.TrimPrefix(hint.Of(err)+"; "+onlyLocalHint, "; "))
	}
	return err
}

const onlyLocalHint = "only this machine was asked: name hosts as in 'fleet on gpu1,gpu2', or go to your project's folder"

// hasFallenBackOnLocal reports whether the command works on this machine only because nothing names a host, as in the wrong folder.
func (a *app) hasFallenBackOnLocal(cfg *config.Config) bool {
	return !a.namesHosts() && cfg.Default == ""
}

// namesHosts reports whether the command line says which hosts to take, so that the configuration's default does not count.
func (a *app) namesHosts() bool { return len(a.include)+len(a.hostFiles) > 0 }

// selectHosts reads each host file once, since a batch asks again and again.
func (a *app) selectHosts(config *config.Config) ([]remote.Target, error) {
	for _, name := range a.hostFiles[len(a.hostFilesRead):] {
		file, err := hostset.ReadFile(name)
		if err != nil {
			return nil, err
		}
		for _, warning := range file.Warnings {
			a.term.Warn(warning)
		}
		a.hostFilesRead = append(a.hostFilesRead, file)
	}
	return config.SelectWith(a.hostFilesRead, a.include, a.exclude)
}

// confirm asks before something that --yes allows.
func (a *app) confirm(ctx context.Context, question string) error {
	if !a.term.Interactive() {
		return hint.Usage(errors.New("this needs a yes, and there is no terminal to ask on"), "check the list above, and pass --yes")
	}
	if yes, err := a.term.Prompter().Confirm(ctx, question); err != nil || !yes {
		return hint.None(errors.New("nothing was done"))
	}
	return nil
}
