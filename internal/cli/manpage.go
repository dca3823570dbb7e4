package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/report"
)

// An entry is a term of the man page, and what it means.
type entry struct{ term, meaning string }

var (
	exitEntries = []entry{
		{"0", "success"},
		{fmt.Sprint(report.ExitUsage), "wrong usage or configuration; nothing was done"},
		{fmt.Sprint(report.ExitInterrupted), "interrupted"},
		{fmt.Sprint(report.ExitFailed), "failed on some host or task, or JOBS matched nothing"},
		{fmt.Sprint(report.ExitUnreachable), "some host was unreachable"},
		{fmt.Sprint(report.ExitNoFreeGPU), "nothing was started, for want of a free GPU"},
		{fmt.Sprint(report.ExitRunFailed), "fleet itself failed in an attached run, which otherwise returns its job's code"},
	}
	variableEntries = []entry{
		{"FLEET_KEEP_CONNECTIONS", "how long a login stays open after a command; 0 keeps none"},
		{"FLEET_OWNER", "tells apart people who share a login"},
		{sudoPasswordVariable, "the password for --sudo, in place of a prompt"},
		{"JUPYTER_TOKEN", "the token of the notebooks that deploy starts"},
		{"NO_COLOR", "turns colour off"},
		{"XDG_CONFIG_HOME", "the folder to use in place of ~/.config"},
	}
	fileEntries = []entry{
		{"fleet.toml", "the project's settings, found upward from the working directory"},
		{"~/.config/fleet/fleet.toml", "your own settings, which the project's win over"},
		{"~/.config/fleet/keys/", "fleet's keypair"},
		{"~/.fleet/", "on a host: your uploads and results"},
		{"/var/tmp/fleet/", "on a host: everybody's claims on cards"},
	}
)

// ManPage returns fleet(1) in roff, made from the help of every command. date is YYYY-MM-DD.
func ManPage(version, date string) string {
	a := newApp()
	var page roff
	// Without hyphenation and justification, flags stay whole.
	fmt.Fprintf(&page, ".TH FLEET 1 %s \"fleet %s\" \"User Commands\"\n.nh\n.ad l\n", date, version)
	page.macro(".SH NAME", "fleet - "+purpose)
	page.macro(".SH SYNOPSIS", synopsis)
	page.macro(".SH DESCRIPTION")
	page.prose(overview)
	page.macro(".SH OPTIONS", "Flags work before or after arguments. These are for every command.")
	page.flags(a.commonFlags())
	page.macro(".SH COMMANDS")
	page.commands(nil, a.commands())
	page.macro(".SH EXIT STATUS", "The first that applies wins.")
	page.entries(exitEntries...)
	page.macro(".SH ENVIRONMENT")
	page.entries(variableEntries...)
	page.macro(".SH FILES")
	page.entries(fileEntries...)
	page.macro(".SH SEE ALSO", "ssh(1), ssh_config(5), and the manual in /usr/share/doc/fleet/ or beside the program.")
	return page.String()
}

type roff struct{ strings.Builder }

// roffEscapes keep what is pasted from the page the ASCII that a shell needs.
var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)

// macro writes a request, and then lines of plain text.
func (r *roff) macro(request string, lines ...string) {
	r.WriteString(request + "\n")
	r.text(lines...)
}

func (r *roff) text(lines ...string) {
	for _, line := range lines {
		if strings.HasPrefix(line, ".") {
			r.WriteString(`\&`)
		}
		r.WriteString(roffEscapes.Replace(line) + "\n")
	}
}

// prose writes a help text, whose indented lines are kept as they are.
func (r *roff) prose(text string) {
	for i, paragraph := range strings.Split(text, "\n\n") {
		if i > 0 {
			r.macro(".PP")
		}
		for line := range strings.SplitSeq(paragraph, "\n") {
			if strings.HasPrefix(line, " ") {
				r.macro(".nf", line)
				r.macro(".fi")
			} else {
				r.text(line)
			}
		}
	}
}

func (r *roff) entries(entries ...entry) {
	for _, e := range entries {
		r.macro(".TP\n.B "+roffEscapes.Replace(e.term), e.meaning)
	}
}

func (r *roff) flags(flags []cli.Flag) {
	for _, flag := range flags {
		form, usage := describeFlag(flag)
		r.entries(entry{form, usage})
	}
}

func (r *roff) commands(path []string, commands []command) {
	for _, c := range commands {
		line := commandLine{path: append(slices.Clone(path), c.name), command: c}
		r.macro(".SS " + roffEscapes.Replace(line.usage()))
		if c.alias != "" {
			r.text("Also called " + c.alias + ".")
		}
		r.prose(c.description)
		r.flags(c.flags)
		r.commands(line.path, c.subcommands)
	}
}
