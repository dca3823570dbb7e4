// Package syntax names the causes of syntax errors that a parser's own message hides.
// Its errors quote no text of the file, which may hold a password.
package syntax

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fleet/fleet/internal/hint"
)

var (
	quotedOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|#.*`)
	conflictMarker  = regexp.MustCompile(`^(<{7} |={7}$|>{7} )`)
	template        = regexp.MustCompile(`\{\{|\{%`)
	windowsPath     = regexp.MustCompile(`"[A-Za-z]:\\[^\\]`)
)

// ErrTemplate is the cause for a file that another program should have filled in.
var ErrTemplate = hint.With(errors.New("a template, {{ ... }} or {% ... %}, has not been filled in"),
	"fleet fills in no templates: write the value there, or give fleet the rendered file; "+
		"if the braces are meant as text, put the value in quotes")

// Line returns the line of text with that number, from 1, or "".
func Line(text string, number int) string {
	for line := range strings.SplitSeq(text, "\n") {
		number--
		if number == 0 {
			return line
		}
	}
	return ""
}

// Damage returns an error for a line that is wrong in any format, or else nil.
func Damage(line string) error {
	if conflictMarker.MatchString(line) {
		return hint.With(errors.New("git has left a conflict marker"), "resolve the conflict, and take the markers out")
	}
	if strings.HasPrefix(line, "```") {
		return hint.With(errors.New("a Markdown fence (```) was copied along"), "take out the lines that begin with ```")
	}
	if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
		return hint.With(errors.New("the text is not in UTF-8"), "save the file as UTF-8")
	}
	return nil
}

// Cause returns what is wrong with a line of TOML or JSON that a parser has refused, with a next step, or nil if it sees nothing.
func Cause(line string) error {
	if err := Damage(line); err != nil {
		return err
	}
	bare := quotedOrComment.ReplaceAllString(line, "")
	for _, r := range bare {
		if err := Lookalike(r); err != nil {
			return err
		}
	}
	if template.MatchString(bare) {
		return ErrTemplate
	}
	if windowsPath.MatchString(line) {
		return hint.With(errors.New("a backslash in double quotes begins an escape"), `write the path with / or with \\`)
	}
	return nil
}

// CheckCommand returns an error for shell text with a no-break space outside quotes, which joins two words into one.
func CheckCommand(text string) error {
	text, _, _ = strings.Cut(text, "<<") // a here-document may hold any text
	for _, r := range quotedOrComment.ReplaceAllString(text, "") {
		if isNoBreakSpace(r) {
			return Lookalike(r)
		}
	}
	return nil
}

func isNoBreakSpace(r rune) bool { return r == '\u00a0' || r == '\u202f' }

// Lookalike returns an error for a character that passes for a space or for punctuation, or else nil.
func Lookalike(r rune) error {
	const origin = "; such characters come with text copied from a web page, a chat or a word processor"
	switch {
	case r <= unicode.MaxASCII:
		return nil
	case isNoBreakSpace(r):
		return hint.With(fmt.Errorf("a no-break space (%U) stands for a space", r), "type a plain space there"+origin)
	case unicode.Is(unicode.Zs, r):
		return hint.With(fmt.Errorf("a typographic space (%U) stands for a space", r), "type a plain space there"+origin)
	case unicode.Is(unicode.Cf, r):
		return hint.With(fmt.Errorf("there is an invisible character (%U)", r), "delete it, or type the line again"+origin)
	case strings.ContainsRune("“”„‘’«»", r):
		return hint.With(fmt.Errorf("a curly quote (%c) stands for a straight one", r), "type straight quotes there"+origin)
	case strings.ContainsRune("，：＝［］｛｝＂", r):
		const toASCII = '！' - '!'
		return hint.With(fmt.Errorf("a full-width %c stands for %q", r, r-toASCII), "type %q there", r-toASCII)
	}
	return nil
}
