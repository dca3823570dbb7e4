package view

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// complain writes a message whose further lines quote a host, and its next step.
func (t *Terminal) complain(how style, label, message, next string) {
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

// unbroken matches what stays on one line, a quotation or else a word; so does a command after a colon, to be pasted.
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

// flow continues a line that is used columns wide with text.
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
