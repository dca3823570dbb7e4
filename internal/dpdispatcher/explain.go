package dpdispatcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/syntax"
)

var (
	yamlStart  = regexp.MustCompile(`^(\s*#.*\n)*\s*(---|- |\w+:\s)`)
	notANumber = regexp.MustCompile(`^(NaN|Infinity)\b`)
	pythonWord = regexp.MustCompile(`^(True|False|None)\b`)
)

// explainSyntax does not use the error's own text, which may quote a password.
func explainSyntax(file, text string, broken *json.SyntaxError) error {
	if strings.TrimSpace(text) == "" {
		return hint.Usage(fmt.Errorf("%s is empty", file), "write the JSON into it, or name another file; docs/dpdispatcher.md lists its keys")
	}
	at := max(min(int(broken.Offset), len(text))-1, 0)
	line := 1 + strings.Count(text[:at], "\n")
	cause := syntaxCause(text, at, line, strings.Contains(broken.Error(), "unexpected end"))
	if cause == nil {
		return hint.Usage(fmt.Errorf("%s:%d: this is not JSON", file, line),
			"look there for a comma too few, text without quotes, or an open quote or bracket")
	}
	return hint.Usage(fmt.Errorf("%s:%d: this is not JSON: %w", file, line, cause), "%s", hint.Of(cause))
}

// syntaxCause takes the offset and the line of the byte that the parser stopped at.
func syntaxCause(text string, at, line int, endsEarly bool) error {
	before, rest := strings.TrimSpace(text[:at]), text[at:]
	switch {
	case endsEarly:
		return hint.With(errors.New("it ends before its last bracket is closed"), "close it; if the file was cut short, copy it again")
	case yamlStart.MatchString(text):
		return hint.With(errors.New("it looks like YAML"), "fleet reads dpdispatcher's files only as JSON; convert it")
	case rest[0] == '#' || strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*"):
		return hint.With(errors.New("it has a comment"), `take it out, or write it as a key: "_comment": "..."`)
	case strings.HasSuffix(before, ",") && (rest[0] == '}' || rest[0] == ']'):
		return hint.With(errors.New("a comma comes before the closing bracket"), "take that comma out")
	case rest[0] == '\'':
		return hint.With(errors.New("it has single quotes"), "write double quotes")
	case pythonWord.MatchString(rest):
		return hint.With(errors.New("it has Python's True, False or None"), "write true, false or null")
	case notANumber.MatchString(rest):
		return hint.With(errors.New("it has NaN or Infinity, which JSON lacks"), "write a number")
	case json.Valid([]byte(before)):
		return hint.With(errors.New("more text follows the last bracket"), "take it out; several tasks go in one list, [{...}, {...}]")
	}
	return syntax.Cause(syntax.Line(text, line))
}

// checkNotDPGEN refuses DP-GEN's machine.json, which has a machine for each of its steps.
func checkNotDPGEN(n node) error {
	var steps, paths []string
	members := n.members()
	for _, name := range slices.Sorted(maps.Keys(members)) {
		step, path := node{raw: members[name]}, "."+name
		var list []json.RawMessage
		if json.Unmarshal(step.raw, &list) == nil && len(list) > 0 {
			step.raw = list[0]
			path += "[0]"
		}
		if step.member("machine").raw != nil {
			steps = append(steps, name)
			paths = append(paths, path)
		}
	}
	if len(steps) == 0 {
		return nil
	}
	return n.invalid("", "is DP-GEN's machine.json, with a machine for each step: "+strings.Join(steps, ", "),
		fmt.Sprintf("fleet runs one step's tasks at a time. Give --machine a file with that step alone: jq '%s' %s >step.json",
			paths[0], sh.Quote(n.file)))
}
