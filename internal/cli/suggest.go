package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/typo"
)

// otherNames gives, for a command, what other tools call it.
var otherNames = map[string][]string{
	"availability": {"gpus", "gpu", "sinfo", "nvidia-smi", "gpustat"},
	"batch":        {"sweep", "sbatch", "submit"},
	"clean":        {"rm", "remove", "delete", "prune"},
	"deploy":       {"up", "start", "build"},
	"doctor":       {"check", "ping"},
	"exec":         {"ssh", "sh"},
	"get":          {"download"},
	"logs":         {"tail"},
	"ps":           {"ls", "list", "status", "jobs", "squeue"},
	"put":          {"cp", "scp", "copy", "upload", "sync"},
	"run":          {"launch", "srun"},
	"ssh-config":   {"code", "vscode", "editor", "sftp", "rsync"},
	"stop":         {"cancel", "down", "scancel"},
	"top":          {"watch"},
	"tunnel":       {"forward", "notebook", "jupyter"},
}

// similarNames returns the names that word may stand for: the one it misspells, or else those of which it is a part.
func similarNames(word string, names []string) []string {
	if nearest, isTypo := typo.Nearest(word, names); isTypo {
		return []string{nearest}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return len(word) < 3 || !strings.HasPrefix(name, word) && !strings.HasSuffix(name, "-"+word)
	})
}

func didYouMean(prefix string, names []string) string {
	return "did you mean " + prefix + strings.Join(names, " or "+prefix) + "?"
}

func (p *lineParser) noCommand() error {
	names := commandNames(p.commands)
	if p.path != nil {
		return hint.Usage(fmt.Errorf("%s needs a command", p.name()), "its commands are: %s", strings.Join(names, ", "))
	}
	for _, name := range names {
		if slices.Contains(p.flags, "--hosts="+name) {
			return hint.Usage(fmt.Errorf("%q stands where the hosts belong, and no command follows", name), "as in: fleet on gpu1,gpu2 %s", name)
		}
	}
	return hint.Usage(errors.New("no command was given"), "'fleet --help' lists the commands")
}

func (p *lineParser) unknownCommand(word string) error {
	return hint.Usage(fmt.Errorf("there is no command %q", strings.TrimSpace(p.name()+" "+word)), "%s", p.insteadOfCommand(word))
}

func (p *lineParser) insteadOfCommand(word string) string {
	var names, nested []string
	for _, c := range p.commands {
		if slices.Contains(otherNames[c.name], word) {
			return didYouMean("", []string{c.name})
		} else if strings.HasPrefix(word, c.name+":") {
			return fmt.Sprintf("arguments follow a space, unlike in fab; see 'fleet %s --help'", c.name)
		} else if slices.Contains(commandNames(c.subcommands), word) {
			nested = append(nested, c.name+" "+word)
		}
		names = append(append(names, c.name), aliases(c.alias)...)
	}
	similar := similarNames(word, names)
	switch {
	case len(nested) > 0:
		return didYouMean("", nested)
	case len(similar) > 0:
		return didYouMean("", similar)
	case p.path != nil:
		return "its commands are: " + strings.Join(names, ", ")
	case slices.ContainsFunc(p.words, func(later string) bool { return slices.Contains(names, later) }):
		return "name hosts after 'on', with commas and no spaces: fleet on gpu1,gpu2 COMMAND"
	}
	return "'fleet --help' lists the commands"
}

func (p *lineParser) unknownFlag(word, name string, known []string) error {
	word, _, _ = strings.Cut(word, "=") // the value may be a secret
	unknown := fmt.Errorf("%s has no flag %s", strings.TrimSpace("fleet "+p.name()), word)
	var elsewhere []string
	for _, c := range p.all {
		if len(name) > 1 && findFlag(c.flags, name) != nil {
			elsewhere = append(elsewhere, c.name)
		}
	}
	similar := similarNames(name, known)
	switch {
	case p.programIsNamed():
		return p.commandBeforeDashes(unknown)
	case p.path == nil && name == "V":
		return hint.Usage(unknown, "did you mean --version?")
	case name == "dry-run" && p.commands == nil:
		return hint.Usage(unknown, "%s starts and removes nothing, so leave it out", p.name())
	case len(name) > 1 && len(similar) > 0:
		return hint.Usage(unknown, "%s", didYouMean("--", similar))
	case len(elsewhere) > 0:
		return hint.Usage(unknown, "it is a flag of %s; %s", strings.Join(elsewhere, ", "), p.helpHint())
	case p.command.takesRest:
		return hint.Usage(unknown, "flags for your own program go after '--'; %s", p.helpHint())
	}
	return hint.Usage(unknown, "%s", p.helpHint())
}

func (p *lineParser) missingValue(flag string) error {
	missing := fmt.Errorf("%s needs a value", flag)
	if p.programIsNamed() {
		return p.commandBeforeDashes(missing)
	}
	return hint.Usage(missing, "%s", p.helpHint())
}

// programIsNamed reports whether exec or run has been given its program without "--", so that a flag may be the program's.
func (p *lineParser) programIsNamed() bool {
	return p.command.takesRest && p.command.maxArgs == many && len(p.arguments) > 0
}

func (p *lineParser) commandBeforeDashes(err error) error {
	return hint.Usage(err, "your program and its flags go after '--': fleet %s -- %s ...", p.name(), p.arguments[0])
}
