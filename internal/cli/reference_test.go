package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write docs/reference.md")

const referenceHead = `# Every command and flag

This page is made from ` + "`fleet COMMAND --help`" + `. [Commands](commands.md) says how jobs are named, and has the exit codes and the JSON.

`

func writeReference(page *strings.Builder, path []string, commands []command) {
	for _, c := range commands {
		line := commandLine{path: append(slices.Clone(path), c.name), command: c}
		fmt.Fprintf(page, "\n## %s\n\n```text\n%s```\n", line.name(), help(line, nil, nil))
		writeReference(page, line.path, c.subcommands)
	}
}

func TestTheReferenceIsTheHelp(t *testing.T) {
	const file = "../../docs/reference.md"
	a := newApp()
	commands := a.commands()
	var page strings.Builder
	fmt.Fprintf(&page, "%s```text\n%s```\n", referenceHead, help(commandLine{}, commands, a.commonFlags()))
	slices.SortFunc(commands, func(a, b command) int { return strings.Compare(a.name, b.name) })
	writeReference(&page, nil, commands)
	if *update {
		if err := os.WriteFile(file, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, err := os.ReadFile(file); err != nil || string(written) != page.String() {
		t.Errorf("docs/reference.md is out of date: run 'make manual' (error: %v)", err)
	}
}
