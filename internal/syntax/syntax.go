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
	longDashFlag    = regexp.MustCompile(`\s-?([–—−])-?[A-Za-z]`)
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
	if err := FindLookalike(bare); err != nil {
		return err
	}
	if template.MatchString(bare) {
		return ErrTemplate
	}
	if windowsPath.MatchString(line) {
		return hint.With(errors.New("a backslash in double quotes begins an escape"), `write the path with / or with \\`)
	}
	return nil
}

// CheckCommand returns an error for shell text that a word processor has spoilt outside its quotes:
// a no-break space joins two words into one, and a long dash makes an argument of a flag.
func CheckCommand(text string) error {
	text, _, _ = strings.Cut(text, "<<") // a here-document may hold any text
	bare := quotedOrComment.ReplaceAllString(text, "")
	for _, r := range bare {
		if isNoBreakSpace(r) {
			return Lookalike(r)
		}
	}
	if match := longDashFlag.FindStringSubmatch(bare); match != nil {
		return hint.With(fmt.Errorf("a flag begins with a long dash (%s)", match[1]),
			"type - or -- there; if the dash is meant, put that word in quotes")
	}
	return nil
}

func isNoBreakSpace(r rune) bool { return r == '\u00a0' || r == '\u202f' }

// FindLookalike is Lookalike for the first such character of text.
func FindLookalike(text string) error {
	for _, r := range text {
		if err := Lookalike(r); err != nil {
			return err
		}
	}
	return nil
}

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
