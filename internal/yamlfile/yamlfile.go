// Package yamlfile parses the YAML that people write, and names what is wrong with it.
package yamlfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/syntax"
)

// maxSize bounds the library's tree, which can take a hundred times the memory of its text.
const maxSize = 4 << 20

var (
	// The library takes these for text, so it often fails lines later, or not at all.
	oddIndentation = regexp.MustCompile(`^ *(?:-|[\w.-]+:)?([^\P{Zs} ]|\p{Cf})`)
	templateStart  = regexp.MustCompile(`^\s*(?:- +)?(?:[\w.-]+: +)?\{[{%]`)
	tabIndentation = regexp.MustCompile(`^ *\t\s*[^\s#]`)
)

// Parse returns the top node of the text's first document, or nil if it holds nothing. Every error has a next step.
func Parse(text string) (*yaml.Node, error) {
	if len(text) > maxSize {
		return nil, hint.With(errors.New("it is larger than 4 MiB"), "make it smaller; docs/limits.md lists what a file may hold")
	}
	lines := strings.Split(text, "\n")
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, explain(lines, err)
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, nil
	}
	top := document.Content[0]
	if err := checkMeaning(lines, top, map[int]bool{}); err != nil {
		return nil, err
	}
	return top, nil
}

func atLine(number int, cause error) error { return fmt.Errorf("line %d: %w", number, cause) }

func oddSpace(line string) error {
	if match := oddIndentation.FindStringSubmatch(line); match != nil {
		return syntax.Lookalike([]rune(match[1])[0])
	}
	return nil
}

// explain looks at all lines, since the one that the library names is often where a block began.
func explain(lines []string, err error) error {
	parseErr := errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	for i, line := range lines {
		if cause := oddSpace(line); cause != nil {
			return atLine(i+1, cause)
		}
		if templateStart.MatchString(line) {
			return atLine(i+1, syntax.ErrTemplate)
		}
		if cause := syntax.Damage(line); cause != nil {
			return atLine(i+1, cause)
		}
	}
	for i, line := range lines {
		if tabIndentation.MatchString(line) &&
			(strings.Contains(parseErr.Error(), "tab") || strings.Contains(parseErr.Error(), "cannot start any token")) {
			return hint.With(atLine(i+1, errors.New("it is indented with a tab")), "YAML is indented with spaces, never tabs")
		}
	}
	return hint.With(parseErr, "look at that line and the next few: keys of one level line up, a colon has a space after it, "+
		"and a value with ': ', ' #' or a backslash in it, or a sign such as * or @ in front, needs single quotes")
}

// checkMeaning refuses what is valid YAML only by accident. seen has the lines that were looked at.
func checkMeaning(lines []string, n *yaml.Node, seen map[int]bool) error {
	isPlainText := n.Kind == yaml.ScalarNode && n.Style == 0
	if isPlainText && !seen[n.Line] && n.Line <= len(lines) {
		seen[n.Line] = true
		if cause := oddSpace(lines[n.Line-1]); cause != nil {
			return atLine(n.Line, cause)
		}
	}
	// {{ name }} is a mapping whose key is a mapping.
	if n.Kind == yaml.MappingNode && len(n.Content) > 0 && n.Content[0].Kind == yaml.MappingNode && n.Content[0].Style == yaml.FlowStyle {
		return atLine(n.Line, syntax.ErrTemplate)
	}
	for _, child := range n.Content {
		if err := checkMeaning(lines, child, seen); err != nil {
			return err
		}
	}
	return nil
}
