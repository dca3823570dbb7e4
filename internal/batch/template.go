package batch

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/shellglob"
)

// A filler puts one task's values into templates, and keeps the first error.
type filler struct {
	values map[string]string
	size   int // about, of all that it has filled in
	err    error
}

const maxTaskSize = 1 << 20

// spend counts text that goes into the task, and reports whether there is room for it.
func (f *filler) spend(text string) bool {
	const header = 16
	f.size += header + len(text)
	if f.size > maxTaskSize && f.err == nil {
		f.err = hint.Usage(errors.New("a task is larger than 1 MiB with its values filled in"),
			"put long values in files, and name those under inputs")
	}
	return f.size <= maxTaskSize
}

// A dollar in front leaves ${NAME} to the shell, and {{name}} is a plain {name}.
var placeholder = regexp.MustCompile(`\{\{[A-Za-z_][A-Za-z0-9_.-]*\}\}|\$?\{[A-Za-z_][A-Za-z0-9_.-]*\}`)

// fill passes the template's own text through own, and each value through given.
func (f *filler) fill(template string, own, given func(string) string) string {
	if !f.spend(template) {
		return template
	}
	var text, pending strings.Builder
	flush := func() {
		text.WriteString(own(pending.String()))
		pending.Reset()
	}
	at := 0
	for _, span := range placeholder.FindAllStringIndex(template, -1) {
		found := template[span[0]:span[1]]
		pending.WriteString(template[at:span[0]])
		at = span[1]
		value, known := f.values[found[1:len(found)-1]]
		switch {
		case found[0] == '$':
			pending.WriteString(found)
		case found[1] == '{':
			pending.WriteString(found[1 : len(found)-1])
		case known && f.spend(value):
			flush()
			text.WriteString(given(value))
		case f.err == nil:
			names := slices.Sorted(maps.Keys(f.values))
			f.err = hint.Usage(fmt.Errorf("there is no value for %s", found),
				"there are values for {%s}; write {%s} for the braces themselves", strings.Join(names, "}, {"), found)
		}
	}
	pending.WriteString(template[at:])
	flush()
	return text.String()
}

func asIs(text string) string { return text }

func (f *filler) text(template string) string { return f.fill(template, asIs, asIs) }

var hostVariable = regexp.MustCompile(`\$\$|\$[A-Za-z_][A-Za-z0-9_]*|\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

// env fills in NAME=VALUE, in which $NAME is the host's and $$ a dollar.
func (f *filler) env(template string) string {
	markVariable := func(found string) string {
		if found == "$$" {
			return "$"
		}
		return job.Placeholder(strings.Trim(found, "${}"))
	}
	return f.fill(template, func(own string) string { return hostVariable.ReplaceAllStringFunc(own, markVariable) }, asIs)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_.,/:+@%-]+$`)

// QuoteWords quotes only the words that need it, since people read the result.
func QuoteWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = sh.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// shell fills in shell text. A value that needs quoting goes in by a variable,
// so that no quotes around its placeholder can make code of it.
func (f *filler) shell(template string) string {
	var (
		context   shellContext
		variables []string
	)
	own := func(text string) string {
		context.read(text)
		return text
	}
	text := f.fill(template, own, func(value string) string {
		// A here-document with a quoted delimiter knows no variables, and no code either.
		if plainWord.MatchString(value) || context.inside() == inLiteralDocument {
			context.readValue(value)
			return value
		}
		name := fmt.Sprintf("fleet_value_%d", len(variables)+1)
		variables = append(variables, name+"="+sh.Quote(value)+"\n")
		return context.readVariable(name)
	})
	if !context.isSafe() && f.err == nil {
		f.err = hint.Usage(errors.New("a value cannot stand as plain text in the command's here-document"),
			"give the document a delimiter that no value has as a line, or pass the value in env")
	}
	return strings.Join(variables, "") + text
}

func (f *filler) shellGlob(template string) string {
	return f.fill(template, shellglob.Word, func(value string) string { return sh.Quote(value) })
}

// localGlob returns a pattern for fs.Glob.
func (f *filler) localGlob(template string) string {
	return f.fill(template, asIs, strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace)
}
