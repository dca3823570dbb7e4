package cli

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fleet/fleet/internal/hint"
)

//go:embed completion
var completionScripts embed.FS

const (
	// completeWord is what the shells' scripts call fleet with, before the words up to the cursor.
	completeWord = "__complete"
	// localFiles, as a candidate, leaves it to the shell.
	localFiles = ":files"
)

func (a *app) completionCommand() command {
	return command{
		name: "completion", arguments: "bash|zsh|fish", summary: "print the completion script for a shell",
		description: `Prints a script that completes commands, flags, groups, hosts, services and
scripts. It connects to no host.

Examples:
  eval "$(fleet completion bash)"      # in ~/.bashrc
  eval "$(fleet completion zsh)"       # in ~/.zshrc, after compinit
  fleet completion fish >~/.config/fish/completions/fleet.fish`,
		minArgs: 1, maxArgs: 1,
		run: func(_ context.Context, args []string) error {
			script, err := completionScripts.ReadFile("completion/fleet." + args[0])
			if err != nil {
				return hint.Usage(fmt.Errorf("there is no completion for %q", args[0]), "the shells are bash, zsh and fish")
			}
			a.term.Script(string(script))
			return nil
		},
	}
}

type candidate struct{ text, about string }

func candidatesOf(about string, texts ...string) []candidate {
	candidates := make([]candidate, len(texts))
	for i, text := range texts {
		candidates[i] = candidate{text, about}
	}
	return candidates
}

// complete returns a line for each way to finish the last of words. All that it
// knows of a command comes from its flags, and from the words in its usage.
func complete(words []string, commands []command, common []cli.Flag) string {
	if len(words) == 0 || slices.Contains(words[:len(words)-1], "--") {
		return ""
	}
	for i, word := range words {
		words[i] = strings.Trim(word, `"'`)
	}
	word := words[len(words)-1]
	p := lineParser{commands: commands, common: common, words: slices.Clone(words[:len(words)-1])}
	c := completer{&p}
	var text strings.Builder
	seen := map[string]bool{}
	for _, found := range c.candidates(word) {
		// A name comes from a file that anybody may have written.
		isSafe := !strings.ContainsFunc(found.text, func(r rune) bool { return r < ' ' })
		if (found.text == localFiles || strings.HasPrefix(found.text, word)) && isSafe && !seen[found.text] {
			seen[found.text] = true
			text.WriteString(strings.TrimSuffix(found.text+"\t"+found.about, "\t") + "\n")
		}
	}
	return text.String()
}

type completer struct{ *lineParser }

func (c completer) knownFlags() []cli.Flag { return slices.Concat(c.command.flags, c.common) }

func (c completer) candidates(word string) []candidate {
	for len(c.words) > 0 {
		last := len(c.words) == 1
		previous := c.next()
		switch {
		case last && c.isSetKeyword(previous):
			return c.hosts(word)
		case last && strings.HasPrefix(previous, "-") && takesValue(findFlag(c.knownFlags(), strings.TrimLeft(previous, "-"))):
			return c.values(findFlag(c.knownFlags(), strings.TrimLeft(previous, "-")), word)
		default:
			_ = c.take(previous) // a mistake earlier on the line should not stop completion
		}
	}
	if name, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "--") {
		return withPrefix(name+"=", c.values(findFlag(c.knownFlags(), name[2:]), value))
	}
	var found []candidate
	switch {
	case strings.HasPrefix(word, "-"):
		for _, flag := range c.knownFlags() {
			found = append(found, candidate{"--" + flag.Names()[0], strings.ReplaceAll(flag.(cli.DocGenerationFlag).GetUsage(), "`", "")})
		}
		return append(found, candidate{"--help", "show the help"})
	case c.commands == nil:
		return c.named(c.placeholder(), word)
	case c.path == nil && len(c.given("hosts", "hostfile")) == 0:
		found = candidatesOf("name the hosts", "on")
	case c.path == nil:
		found = candidatesOf("leave hosts out", "excluding")
	}
	for _, next := range c.commands {
		found = append(found, candidate{next.name, next.summary})
	}
	return found
}

func takesValue(flag cli.DocGenerationFlag) bool { return flag != nil && flag.TakesValue() }

func withPrefix(prefix string, candidates []candidate) []candidate {
	for i, c := range candidates {
		if c.text != localFiles {
			candidates[i].text = prefix + c.text
		}
	}
	return candidates
}

// given returns the values that the line has for any of the flags.
func (c completer) given(names ...string) (values []string) {
	for _, flag := range c.flags {
		if name, value, _ := strings.Cut(flag[2:], "="); slices.Contains(names, name) {
			values = append(values, value)
		}
	}
	return values
}

// placeholder returns the word of the usage line that the next argument stands for.
func (c completer) placeholder() string {
	usage, _, _ := strings.Cut(c.command.arguments, "--")
	words := strings.FieldsFunc(usage, func(r rune) bool { return strings.ContainsRune(" [].", r) })
	if len(words) == 0 || c.command.maxArgs != many && len(c.arguments) >= c.command.maxArgs {
		return ""
	}
	if len(c.arguments) > 0 && words[0] == "FILE" && c.command.maxArgs == many {
		return words[0]
	}
	return words[min(len(c.arguments), len(words)-1)]
}

func (c completer) values(flag cli.DocGenerationFlag, word string) []candidate {
	if !takesValue(flag) {
		return nil
	}
	if flag.Names()[0] == "script" {
		return c.scripts()
	}
	if parts := strings.Split(flag.GetUsage(), "`"); len(parts) == 3 && parts[1] != "NAME" {
		return c.named(parts[1], word)
	}
	return nil
}

func (c completer) named(placeholder, word string) []candidate {
	switch placeholder {
	case "SET", "HOST", "HOSTS":
		return c.hosts(word)
	case "SERVICE":
		return c.services()
	case "JOB", "JOBS", "BATCH":
		return append(c.services(), c.jobs()...)
	case "NAME":
		return c.tables()
	case "FILE", "DIR":
		return candidatesOf("", localFiles)
	}
	if strings.Contains(placeholder, "|") {
		return candidatesOf("", strings.Split(placeholder, "|")...)
	}
	return nil
}
