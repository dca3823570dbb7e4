package dotenv

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/template"

	"github.com/fleet/fleet/internal/hint"
)

// A reference is one place where a text reads a variable.
type reference struct {
	name string
	form form
}

// A form is how a reference is written.
type form string

const (
	alone    form = ""  // NAME on a line of its own
	bare     form = "b" // $NAME
	braced   form = "c" // ${NAME}
	optional form = "o" // ${NAME:-default} or ${NAME:+other}
	required form = "r" // ${NAME:?message}
)

// Compose's parser tells only the name that it looks up, and pa$word needs the form too.
// So each name gets this mark and its form appended, and they are taken out of the result again.
var (
	formMark = "_" + rand.Text()[:12]
	marks    = regexp.MustCompile(formMark + `[a-z]`)

	references = regexp.MustCompile(`\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*(:?[-+?])?`)
)

func markReferences(text string) string {
	return references.ReplaceAllStringFunc(text, func(found string) string {
		head := strings.TrimRight(found, ":-+?")
		operator := found[len(head):]
		how := optional
		switch {
		case !strings.HasPrefix(found, "${"):
			how = bare
		case operator == "":
			how = braced
		case strings.HasSuffix(operator, "?"):
			how = required
		}
		return head + formMark + string(how) + operator
	})
}

// nulMark carries a NUL of a value that was looked up past the check that a file has none. A job.Placeholder has two.
var nulMark = formMark + "0"

func removeMarks(text string) string {
	return strings.ReplaceAll(marks.ReplaceAllString(text, ""), nulMark, "\x00")
}

// unmarked returns lookup as the parser calls it.
func unmarked(lookup func(reference) (string, bool)) func(string) (string, bool) {
	return func(marked string) (string, bool) {
		name, how, _ := strings.Cut(marked, formMark)
		value, isSet := lookup(reference{name, form(how)})
		return strings.ReplaceAll(value, "\x00", nulMark), isSet
	}
}

const maxDepth = 32

func checkDepth(text string) error {
	depth := 0
	for i := range len(text) {
		if strings.HasPrefix(text[i:], "${") {
			depth++
		} else if text[i] == '}' && depth > 0 {
			depth--
		}
		if depth > maxDepth {
			return hint.With(fmt.Errorf("its variables are nested more than %d deep", maxDepth), "look for a ${ that is not closed")
		}
	}
	return nil
}

// explainTemplate rewords an error about ${...}, and returns nil for any other.
// The reason of ${NAME:?reason} is left out where it may be part of a secret.
func explainTemplate(err error, withReason bool) error {
	if _, invalid := errors.AsType[*template.InvalidTemplateError](err); invalid {
		return hint.With(errors.New("a ${ is not closed, or holds no variable's name"), "write ${NAME} or ${NAME:-default}; $$ is a plain dollar")
	}
	missing, isMissing := errors.AsType[*template.MissingRequiredError](err)
	if !isMissing {
		return nil
	}
	name := removeMarks(missing.Variable)
	problem := name + " is required, and has no value"
	if withReason && missing.Reason != "" {
		problem += ": " + removeMarks(missing.Reason)
	}
	if hostVariable.MatchString(name) {
		return hint.With(errors.New(problem), "set it in .env, or on the host")
	}
	return hint.With(errors.New(problem), "set it in .env, or export it in your shell")
}
