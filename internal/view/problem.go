package view

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// printProblem writes a message whose further lines quote a host, and its next step.
func (t *Terminal) printProblem(how style, label, message, next string) {
	var text strings.Builder
	first, rest, hasMore := strings.Cut(message, "\n")
	text.WriteString(t.err.labelled(how, label, first))
	for line := range strings.SplitSeq(rest, "\n") {
		if hasMore {
			fmt.Fprintf(&text, "  %s %s\n", t.err.paint(dim, "|"), printable(line))
		}
	}
	if next != "" {
		text.WriteString(t.err.labelled(cyan, "hint", next))
	}
	t.write(t.err, text.String())
}

// A line is never broken inside a quotation or a word, nor inside a command after a colon, which is there to be pasted.
var (
	unbroken = regexp.MustCompile(`^(?:'[^']*'[^ ]*|"[^"]*"[^ ]*|[^ ]*)`)
	command  = regexp.MustCompile(`^(?:fleet|ssh|ssh-keygen|ssh-add|sudo|docker|bash|chmod|loginctl) `)
)

// labelled returns "fleet: LABEL: text" as a line, which on a terminal is broken between words.
func (s stream) labelled(how style, label, text string) string {
	const indent = "       " // as wide as "fleet: "
	columns, _ := s.size()
	label = "fleet: " + label + ":"
	text = printable(text)
	if columns == 0 {
		return label + " " + text + "\n"
	}
	return s.paint(how, label) + flow(text, len(label), columns, indent) + "\n"
}

// flow wraps text, on a line of which used columns are taken already.
func flow(text string, used, columns int, indent string) string {
	var out strings.Builder
	for text != "" {
		piece := unbroken.FindString(text)
		if strings.HasSuffix(out.String(), ":") && command.MatchString(text) {
			piece = text
		}
		text = strings.TrimPrefix(text[len(piece):], " ")
		width := ansi.StringWidth(piece)
		if used+1+width > columns && out.Len() > 0 {
			out.WriteString("\n" + indent + piece)
			used = len(indent) + width
		} else {
			out.WriteString(" " + piece)
			used += 1 + width
		}
	}
	return out.String()
}
