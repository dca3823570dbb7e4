// Package display makes the output of hosts and other programs fit for a message.
package display

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/fleet/fleet/internal/sh"
)

// Printable keeps a host's text from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, text)
}

// LastLines puts the last three lines of text on one printable line.
func LastLines(text string) string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(len(lines)-3, 0):]
	return strings.TrimRight(Printable(strings.Join(lines, "; ")), ". ")
}

// Command returns words as a command line to paste, with quotes only where they are needed.
func Command(words ...string) string {
	needsQuotes := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-:@/,+=", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if strings.ContainsFunc(word, needsQuotes) {
			quoted[i] = sh.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// A Tail keeps the last 8 KiB that were written to it.
type Tail struct{ data []byte }

func (t *Tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if extra := len(t.data) - 8<<10; extra > 0 {
		t.data = t.data[:copy(t.data, t.data[extra:])]
	}
	return len(p), nil
}

func (t *Tail) String() string { return string(bytes.TrimSpace(t.data)) }
