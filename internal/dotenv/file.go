// Package dotenv reads env files and ${VARIABLES} with Compose's own parser, so that they mean the same to every kind of job.
package dotenv

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	composeenv "github.com/compose-spec/compose-go/v2/dotenv"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/syntax"
)

// maxStatement is the most that Linux lets one variable hold.
const maxStatement = 128 << 10

var (
	errUnclosedQuote = hint.With(errors.New("the quote that opens here is not closed"),
		`close it; a quote within a value is written \" or \', and a backslash before the closing quote hides it`)
	errNotAssignment = hint.With(errors.New("this is not NAME=VALUE"),
		"a name has letters, digits and '_'; nothing but a comment follows a closing quote, and a comment begins with #")
	errNotText = hint.With(errors.New("this is not UTF-8 text"), "save the file as UTF-8")
	errTooLong = hint.With(errors.New("the value is longer than the 128 KiB that a variable can hold"), "put it in a file of its own")
)

// A File is an env file whose syntax is sound. Its values may still depend on the host.
type File struct {
	name       string
	statements []statement
	firstLine  map[string]int // where each name is first given a value
}

// A statement is one line, or the lines of one quoted value.
type statement struct {
	line int
	text string
}

// Parse checks the text of an env file, which messages call name.
//
// Compose's parser gets one statement at a time, because its own messages
// quote the file, and give the wrong line or none.
func Parse(name, text string) (*File, error) {
	f := &File{name: name, firstLine: map[string]int{}}
	lines := strings.Split(text, "\n")
	for next := 0; next < len(lines); {
		s := statement{line: next + 1}
		names, count, err := firstStatement(lines[next:])
		if err != nil {
			return nil, AsUsage(f.errorAt(s, err))
		}
		s.text = strings.Join(lines[next:next+count], "\n")
		f.statements = append(f.statements, s)
		for name := range names {
			if f.firstLine[name] == 0 {
				f.firstLine[name] = s.line
			}
		}
		next += count
	}
	return f, nil
}

func (f *File) errorAt(s statement, err error) error {
	return fmt.Errorf("%s, line %d: %w", f.name, s.line, err)
}

var (
	// Compose's parser would make these a part of the value.
	curlyQuotedValue   = regexp.MustCompile(`^[^#=:]*[=:]\s*([“‘„]).*[”’“]\s*(\s#.*)?$`)
	oddSpaceAndComment = regexp.MustCompile(`^[^#=:]*[=:][^"'#]*([^\P{Zs} ])#`)
	oddSignInName      = regexp.MustCompile(`^[\w .-]*([\p{Cf}＝])`)
)

// checkTyping names a character that only looks like a part of the syntax, in the first line of a statement.
func checkTyping(line string) error {
	for _, pattern := range []*regexp.Regexp{curlyQuotedValue, oddSpaceAndComment, oddSignInName} {
		if match := pattern.FindStringSubmatch(line); match != nil {
			return syntax.FindLookalike(match[1])
		}
	}
	return nil
}

// firstStatement returns what the first statement of lines assigns, and how many lines it takes.
func firstStatement(lines []string) (assigned map[string]string, count int, err error) {
	if len(lines[0]) > maxStatement {
		return nil, 0, errTooLong
	}
	if err := checkTyping(lines[0]); err != nil {
		return nil, 0, err
	}
	var text strings.Builder
	for i, line := range lines {
		text.WriteString(line + "\n")
		if text.Len() > maxStatement+1 {
			break
		}
		if i > 0 && !strings.ContainsAny(line, `"'`) {
			continue
		}
		assigned = map[string]string{}
		err = parseStatement(text.String(), assigned, func(r reference) (string, bool) { return "x", r.form != alone })
		if errors.Is(err, errUnclosedQuote) {
			continue
		}
		// A quote that was left open is closed by the one that opens a later value.
		if i > 0 && (errors.Is(err, errNotAssignment) || len(assigned) > 1) {
			break
		}
		return assigned, i + 1, err
	}
	return nil, 0, errUnclosedQuote
}

// parseStatement adds what text assigns to values. Its errors hold nothing of a value.
func parseStatement(text string, values map[string]string, lookup func(reference) (string, bool)) error {
	if err := checkDepth(text); err != nil {
		return err
	}
	err := composeenv.ParseWithFormat(strings.NewReader(markReferences(text)+"\n"), "", values, unmarked(lookup), composeenv.DotEnv)
	if known := explainTemplate(err, false); known != nil {
		return known
	}
	if err != nil && strings.Contains(err.Error(), ": unterminated quoted value") {
		return errUnclosedQuote
	}
	if err != nil && (!utf8.ValidString(text) || strings.Contains(text, "\x00")) {
		return errNotText
	}
	if err != nil {
		return errNotAssignment
	}
	for name, value := range values {
		if name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			return errNotAssignment
		}
		if !utf8.ValidString(value) || strings.Contains(value, "\x00") {
			return errNotText
		}
		values[name] = removeMarks(value)
	}
	return nil
}

// AsUsage marks an error of this package as the user's mistake, which it is until a host has been asked.
func AsUsage(err error) error { return hint.Usage(err, "%s", hint.Of(err)) }
