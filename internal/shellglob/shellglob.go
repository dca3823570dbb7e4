// Package shellglob turns a user's pattern into a word of sh in which only its wildcards have a meaning.
// The words are part of a task's identity, so spelling one differently would run finished tasks again.
package shellglob

import (
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

// Each matches one wildcard, one escape, or a run of plain text.
var (
	shellPart  = regexp.MustCompile(`[*?]|\[[!^]?[A-Za-z0-9_.-]+\]|[^*?\[]+|\[`)
	pythonPart = regexp.MustCompile(`\[[\[*?]\]|[*?]|\[!?[A-Za-z0-9_.-]+\]|[^*?\[]+|\[`)
)

// Word reads *, ?, [a-z], [!a-z] and [^a-z].
func Word(pattern string) string { return shellPart.ReplaceAllStringFunc(pattern, quotePart) }

// PythonWord reads a pattern of Python's glob, in which [*] is a star and ^ negates nothing.
func PythonWord(pattern string) string { return pythonPart.ReplaceAllStringFunc(pattern, quotePart) }

func quotePart(part string) string {
	switch {
	case part == "[[]" || part == "[*]" || part == "[?]":
		return sh.Quote(part[1:2])
	case part != "[" && strings.ContainsAny(part[:1], "*?["):
		return strings.Replace(part, "[^", "[!", 1)
	}
	return sh.Quote(part)
}
