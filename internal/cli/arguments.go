package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/typo"
)

// A commandLine is the user's words, split into flags and arguments. The flag parser stops at the first
// argument, so "deploy train --dry-run" would otherwise deploy for real.
type commandLine struct {
	path      []string // the command's name, and a subcommand's
	command   command
	flags     []string // each as --name or --name=value
	arguments []string
	rest      []string // after "--"
	help      bool

	flagFollowsArgument bool
}

func (l commandLine) name() string { return strings.Join(l.path, " ") }

func (l commandLine) helpHint() string {
	return "see '" + strings.Join(slices.Concat([]string{"fleet"}, l.path, []string{"--help"}), " ") + "'"
}

func cutAtDashes(args []string) (before, after []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

type lineParser struct {
	commandLine
	words    []string
	all      []command
	commands []command // those that may come next
	common   []cli.Flag
	early    []string // flags of a command that was not yet named
}

func parseCommandLine(args []string, commands []command, common []cli.Flag) (commandLine, error) {
	p := lineParser{all: commands, commands: commands, common: common}
	p.words, p.rest = cutAtDashes(args)
	for len(p.words) > 0 {
		if err := p.take(p.next()); err != nil {
			return p.commandLine, err
		}
	}
	switch {
	case p.commands == nil || p.help:
	case len(args) == 0:
		p.help = true
	default:
		return p.commandLine, p.noCommand()
	}
	return p.commandLine, nil
}

func (p *lineParser) take(word string) error {
	switch {
	case word == "-h" || word == "--help":
		p.help = true
	case word == "--version" && p.path == nil:
		return p.takeCommand("version")
	case len(word) > 1 && word[0] == '-':
		p.flagFollowsArgument = len(p.arguments) > 0
		return p.takeFlag(word)
	case p.commands == nil:
		p.arguments = append(p.arguments, word)
	case word == "help":
		p.help = true
	case p.isSetKeyword(word):
		return p.takeSet(word)
	default:
		return p.takeCommand(word)
	}
	return nil
}

func (p *lineParser) isSetKeyword(word string) bool {
	return p.path == nil && (word == "on" || word == "excluding")
}

func (p *lineParser) next() string {
	word := p.words[0]
	p.words = p.words[1:]
	return word
}

func (p *lineParser) takeSet(keyword string) error {
	if len(p.words) == 0 || strings.HasPrefix(p.words[0], "-") {
		return hint.Usage(fmt.Errorf("'%s' needs a set of hosts", keyword), "as in: fleet on machines excluding gpu3 availability")
	}
	flag := "--hosts="
	if keyword == "excluding" {
		flag = "--exclude="
	}
	p.flags = append(p.flags, flag+p.next())
	return nil
}

func commandNames(commands []command) []string {
	names := make([]string, len(commands))
	for i, c := range commands {
		names[i] = c.name
	}
	return names
}

func (p *lineParser) takeCommand(word string) error {
	i := slices.IndexFunc(p.commands, func(c command) bool { return word == c.name || word != "" && word == c.alias })
	if i < 0 {
		return p.unknownCommand(word)
	}
	p.command = p.commands[i]
	p.path = append(p.path, p.command.name)
	p.commands = p.command.subcommands
	if p.commands == nil {
		p.words = append(p.early, p.words...)
		p.early = nil
	}
	return nil
}

func findFlag(flags []cli.Flag, name string) cli.DocGenerationFlag {
	for _, flag := range flags {
		if slices.Contains(flag.Names(), name) {
			return flag.(cli.DocGenerationFlag)
		}
	}
	return nil
}

func flagsOf(commands []command) []cli.Flag {
	var flags []cli.Flag
	for _, c := range commands {
		flags = slices.Concat(flags, c.flags, flagsOf(c.subcommands))
	}
	return flags
}

func (p *lineParser) takeFlag(word string) error {
	known := slices.Concat(p.command.flags, p.common, flagsOf(p.commands))
	name, value, hasValue := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	flag := findFlag(known, name)
	if short := findFlag(known, word[1:2]); flag == nil && short != nil && !resemblesLongFlag(name, known) {
		// -n5, or -vf for -v -f
		flag = short
		value = word[2:]
		hasValue = short.TakesValue()
		if !hasValue {
			p.words = append([]string{"-" + word[2:]}, p.words...)
		}
	}
	if flag == nil {
		return p.unknownFlag(word, name, slices.Compact(slices.Sorted(slices.Values(longNames(known)))))
	}
	if flag.TakesValue() && !hasValue {
		if len(p.words) == 0 || strings.HasPrefix(p.words[0], "--") {
			return p.missingValue(word)
		}
		value = p.next()
		hasValue = true
	}
	if _, err := strconv.ParseBool(value); err != nil && hasValue && !flag.TakesValue() {
		return hint.Usage(fmt.Errorf("--%s takes no value", flag.Names()[0]), "give it alone, or leave it out")
	}
	text := "--" + flag.Names()[0]
	if hasValue {
		text += "=" + value
	}
	if p.commands != nil && findFlag(p.common, flag.Names()[0]) == nil {
		p.early = append(p.early, text)
	} else {
		p.flags = append(p.flags, text)
	}
	return nil
}

func longNames(flags []cli.Flag) []string {
	names := make([]string, len(flags))
	for i, flag := range flags {
		names[i] = flag.Names()[0]
	}
	return names
}

// resemblesLongFlag keeps -no-cahce from being read as -n with a value.
func resemblesLongFlag(name string, known []cli.Flag) bool {
	_, isTypo := typo.Nearest(name, longNames(known))
	return isTypo && len(name) > 4
}
