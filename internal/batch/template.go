package batch

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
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
	if f.size += header + len(text); f.size > maxTaskSize && f.err == nil {
		f.err = hint.Usage(errors.New("a task is larger than 1 MiB with its values filled in"), "put long values in files, and name those under inputs")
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
		switch value, known := f.values[found[1:len(found)-1]]; {
		case found[0] == '$':
			pending.WriteString(found)
		case found[1] == '{':
			pending.WriteString(found[1 : len(found)-1])
		case known && f.spend(value):
			flush()
			text.WriteString(given(value))
		case f.err == nil:
			names := slices.Sorted(maps.Keys(f.values))
			f.err = hint.Usage(fmt.Errorf("there is no value for %s", found), "there are values for {%s}; write {%s} for the braces themselves", strings.Join(names, "}, {"), found)
		}
	}
	pending.WriteString(template[at:])
	flush()
	return text.String()
}

func asIs(text string) string { return text }

func (f *filler) text(template string) string { return f.fill(template, asIs, asIs) }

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
		quotes    quoting
		variables []string
		before    = "\n" // stands for what is in front: the line's start, and later a value
	)
	text := f.fill(template, func(own string) string {
		quotes.read(before + own)
		before = "v"
		return own
	}, func(value string) string {
		if plainWord.MatchString(value) {
			return value
		}
		name := fmt.Sprintf("fleet_value_%d", len(variables)+1)
		variables = append(variables, name+"="+sh.Quote(value)+"\n")
		switch quotes.inside() {
		case '"':
			return "${" + name + "}"
		case '\'':
			return `'"${` + name + `}"'`
		}
		return `"${` + name + `}"`
	})
	return strings.Join(variables, "") + text
}

// quoting is the quotes, parentheses and comment that are open in shell text.
type quoting []byte

func (q *quoting) inside() byte {
	if len(*q) == 0 {
		return 0
	}
	return (*q)[len(*q)-1]
}

func (q *quoting) read(text string) {
	for i := 0; i < len(text); i++ {
		switch c, open := text[i], q.inside(); {
		case c == open && strings.IndexByte("'\"`", c) >= 0, c == ')' && open == '(', c == '\n' && open == '#':
			*q = (*q)[:len(*q)-1]
		case open == '\'' || open == '#':
		case c == '\\':
			i++
		case c == '`', c == '(' && i > 0 && text[i-1] == '$':
			*q = append(*q, c)
		case open == '"':
		case c == '\'' || c == '"' || c == '(', c == '#' && i > 0 && strings.IndexByte(" \t\n;&|", text[i-1]) >= 0:
			*q = append(*q, c)
		}
	}
}

func (f *filler) shellGlob(template string) string {
	return f.fill(template, shellglob.Word, func(value string) string { return sh.Quote(value) })
}

// localGlob returns a pattern for fs.Glob.
func (f *filler) localGlob(template string) string {
	return f.fill(template, asIs, strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace)
}
