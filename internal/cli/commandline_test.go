package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestFlagsWorkAnywhere(t *testing.T) {
	for line, want := range map[string]string{
		"on a excluding b deploy train --dry-run": "deploy [--hosts=a --exclude=b --dry-run] [train] []",
		"--dry-run -n 2 on a deploy train":        "deploy [--hosts=a --dry-run --per-host=2] [train] []",
		"deploy -n2 train -e A=1 --env=B=2,3 -v":  "deploy [--per-host=2 --env=A=1 --env=B=2,3 --verbose] [train] []",
		"deploy train -- -n 2 --help -- on":       "deploy [] [train] [-n 2 --help -- on]",
		"deploy help":                             "deploy [] [help] []",
		"on ps free":                              "availability [--hosts=ps] [] []",
		"logs -vf train --grep -x":                "logs [--verbose --follow --grep=-x] [train] []",
		"-f more.yml deploy train":                "deploy [--file=more.yml] [train] []",
	} {
		a := newApp()
		parsed, err := parseCommandLine(strings.Fields(line), a.commands(), a.commonFlags())
		got := fmt.Sprint(parsed.name(), " ", parsed.flags, parsed.arguments, parsed.rest)
		if err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", line, got, err, want)
		}
	}
}

func TestEveryHelpHasAnExampleAndFitsEightyColumns(t *testing.T) {
	a := newApp()
	var check func(path []string, commands []command)
	check = func(path []string, commands []command) {
		for _, c := range commands {
			line := commandLine{path: append(path[:len(path):len(path)], c.name), command: c}
			text := help(line, a.commands(), a.commonFlags())
			if !strings.Contains(text, "\nExample") {
				t.Errorf("%s has no example", line.name())
			}
			for row := range strings.SplitSeq(text, "\n") {
				if len([]rune(row)) > 80 {
					t.Errorf("%s: too wide: %s", line.name(), row)
				}
			}
			check(line.path, c.subcommands)
		}
	}
	check(nil, a.commands())
}
