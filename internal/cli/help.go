package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

const (
	purpose  = "finds free GPUs on machines shared over SSH, and runs your work on them"
	synopsis = "fleet [on SET [excluding SET]] COMMAND [ARGUMENTS] [FLAGS]"
	overview = `A SET is a comma list of groups from fleet.toml, ssh aliases, user@host:port and
ranges such as gpu[01-08]. 'local' is this machine.

Examples:
  fleet on gpu1,gpu2 availability
  fleet on gpu1,gpu2 run -- python train.py
  fleet run --help`
)

func help(line commandLine, commands []command, common []cli.Flag) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	c := line.command
	if line.path == nil {
		fmt.Fprintf(w, "fleet %s.\n\nUsage: %s\n\n%s\n", purpose, synopsis, overview)
	} else {
		fmt.Fprintf(w, "Usage: %s\n\n%s\n", line.usage(), c.description)
		commands = c.subcommands
	}
	listCommands(w, commands)
	listFlags(w, "Flags", line.command.flags)
	listFlags(w, "Flags of every command", common)
	_ = w.Flush() // a Builder does not fail
	return text.String()
}

// topics order the list of commands. A command that is in no topic is listed first.
var topics = []struct {
	title string
	names []string
}{
	{"Begin with these", []string{"availability", "run", "shell", "batch", "ps", "logs", "stop", "fetch"}},
	{"More ways to start work", []string{"deploy", "rollout", "hold"}},
	{"See the lab", []string{"top", "web", "queue", "usage"}},
	{"Look after jobs", []string{"attach", "tunnel", "ssh-config", "kill", "clean"}},
	{"Look back", []string{"wait", "results", "show", "rerun"}},
	{"On every host", []string{"exec", "put", "get", "ship", "docker-login"}},
	{"Set up", []string{"init", "hosts", "doctor", "keys", "disconnect", "completion", "ssh-proxy", "version"}},
}

func listCommands(w io.Writer, commands []command) {
	rows, width := map[string]string{}, 0
	label := func(c command) string { return strings.TrimSuffix(c.name+", "+c.alias, ", ") }
	for _, c := range commands {
		width = max(width, len(label(c)))
	}
	for _, c := range commands {
		rows[c.name] = fmt.Sprintf("  %-*s  %s\n", width, label(c), c.summary)
	}
	section := func(title string, names []string) (text string) {
		for _, name := range names {
			text += rows[name]
			delete(rows, name)
		}
		if text == "" {
			return ""
		}
		return "\n" + title + ":\n" + text
	}
	var byTopic string
	for _, topic := range topics {
		byTopic += section(topic.title, topic.names)
	}
	fmt.Fprint(w, section("Commands", commandNames(commands)), byTopic)
}

func listFlags(w *tabwriter.Writer, title string, flags []cli.Flag) {
	if len(flags) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	forms, width := make([]string, len(flags)), 0
	for i, flag := range flags {
		forms[i], _ = describeFlag(flag)
		if strings.HasPrefix(forms[i], "--") {
			forms[i] = "    " + forms[i]
		}
		width = max(width, len(forms[i]))
	}
	for i, form := range forms {
		_, usage := describeFlag(flags[i])
		fmt.Fprintf(w, "  %s\t%s\n", form, strings.ReplaceAll(wrap(usage, 80-width-4), "\n", "\n\t"))
	}
}

// describeFlag returns a form such as "-n, --per-host N", and what it does.
func describeFlag(flag cli.Flag) (form, usage string) {
	names, usage := flag.Names(), flag.(cli.DocGenerationFlag).GetUsage()
	form = "--" + names[0]
	if len(names) > 1 {
		form = "-" + names[1] + ", " + form
	}
	if parts := strings.Split(usage, "`"); len(parts) == 3 {
		form += " " + parts[1]
		usage = strings.Join(parts, "")
	}
	return form, usage
}

// usage is the command's line of syntax.
func (l commandLine) usage() string {
	arguments := l.command.arguments
	if l.command.subcommands != nil {
		arguments = "COMMAND"
	}
	return strings.TrimSpace("fleet [on SET] " + l.name() + " " + arguments)
}

func wrap(text string, width int) string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}
