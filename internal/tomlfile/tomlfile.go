// Package tomlfile reads a TOML file into a struct, and refuses what does not fit it.
package tomlfile

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/syntax"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/typo"
)

// Read lays the file over what into points to. Every error is a usage error
// that names the file; that for a missing file also wraps fs.ErrNotExist.
func Read[T any](file string, into *T) error {
	text, err := textfile.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return textfile.Refuse(err, "correct the path")
	} else if err != nil {
		return textfile.Refuse(err, "make the file readable")
	}
	if line, err := checkShape(text); err != nil {
		return hint.Usage(fmt.Errorf("%s, line %d: %w", file, line, err), "correct it; docs/limits.md lists what a file may hold")
	}
	var whole toml.Primitive
	meta, err := toml.Decode(text, &whole)
	if err != nil {
		return explainSyntax(file, text, err)
	}
	// These are the library's own tables, so that it still knows each key's line when it decodes them.
	var tables any
	if err := meta.PrimitiveDecode(whole, &tables); err != nil {
		return err
	}
	// The library skips unknown keys, ignores case, and takes any value for a table.
	for _, key := range meta.Keys() {
		if err := check(reflect.TypeFor[T](), key, meta.Type(key...)); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	if _, err := fitLists(reflect.TypeFor[T](), nil, tables, false); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if err := meta.PrimitiveDecode(whole, into); err != nil {
		return hint.Usage(describe(file, err), "correct the value; docs/config.md lists the keys")
	}
	return nil
}

var otherFormat = regexp.MustCompile(`^\s*(---|\{|[\w-]+:(\s|$))`)

func explainSyntax(file, text string, err error) error {
	next := `correct the TOML; text needs quotes, as in key = "text" or key = ["a", "b"]`
	if parse, ok := errors.AsType[toml.ParseError](err); ok {
		line := syntax.Line(text, parse.Position.Line)
		if cause := syntax.Cause(line); cause != nil {
			return hint.Usage(fmt.Errorf("%s, line %d: %w", file, parse.Position.Line, cause), "%s", hint.Of(cause))
		}
		if otherFormat.MatchString(line) {
			next = `this file is read as TOML, not as YAML or JSON: write key = "text", and [table] above a table's keys`
		}
	}
	return hint.Usage(describe(file, err), "%s", next)
}

func describe(file string, err error) error {
	if parse, ok := errors.AsType[toml.ParseError](err); ok {
		if parse.LastKey != "" {
			return fmt.Errorf("%s, line %d, at %s: %s", file, parse.Position.Line, parse.LastKey, parse.Message)
		}
		return fmt.Errorf("%s, line %d: %s", file, parse.Position.Line, parse.Message)
	}
	return fmt.Errorf("%s, %s", file, strings.TrimPrefix(err.Error(), "toml: "))
}

func check(top reflect.Type, key toml.Key, found string) error {
	t, isSet := top, false
	for i, part := range key {
		t = element(t)
		if takesAnything(t) {
			return nil
		}
		switch t.Kind() {
		case reflect.Map:
			t = t.Elem()
		case reflect.Struct:
			field, known := fieldsOf(t)[part]
			if !known {
				return unknownKey(top, t, key, i)
			}
			t = field.Type
			isSet = isSetField(field)
		default:
			return wrongType(key[:i], t, "Hash")
		}
	}
	_, fits := expectation(t)
	if isSet && t.Kind() == reflect.String {
		fits = append(fits, "Array")
	}
	if !takesAnything(t) && !slices.Contains(fits, found) {
		return wrongType(key, t, found)
	}
	return nil
}

// element looks through pointers and arrays of tables.
func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		t = t.Elem()
	}
	return t
}

func takesAnything(t reflect.Type) bool {
	return t == reflect.TypeFor[toml.Primitive]() || reflect.PointerTo(element(t)).Implements(reflect.TypeFor[toml.Unmarshaler]())
}

func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			fields[name] = field
		}
	}
	return fields
}

func expectation(t reflect.Type) (words string, fits []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return expectation(t.Elem())
	case reflect.String:
		return "text in quotes", []string{"String"}
	case reflect.Bool:
		return "true or false", []string{"Bool"}
	case reflect.Int:
		return "a whole number", []string{"Integer"}
	case reflect.Float64:
		return "a number", []string{"Integer", "Float"}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Int {
			return "a list such as [0, 1]", []string{"Array", "Integer", "String"}
		}
		if t.Elem().Kind() == reflect.String {
			return `a list such as ["a", "b"]`, []string{"Array", "String"}
		}
		return "a list of [[tables]]", []string{"Array", "ArrayHash"}
	default:
		return "a [table]", []string{"Hash"}
	}
}

var typeWords = map[string]string{
	"String": "text", "Bool": "true or false", "Integer": "a number", "Float": "a fraction", "Datetime": "a date",
	"Array": "a list", "ArrayHash": "a list of tables", "Hash": "a table",
}

func wrongType(key toml.Key, t reflect.Type, found string) error {
	words, _ := expectation(t)
	next := "correct the value"
	switch {
	case found == "Hash":
		next = "correct the value; a name with dots in it needs quotes"
	case found == "String" && element(t).Kind() != reflect.Struct && t.Kind() != reflect.Map:
		next = "write it without quotes"
	case t.Kind() == reflect.String && found != "Array":
		next = "put it in quotes"
	}
	return hint.Usage(fmt.Errorf("%s must be %s, not %s", key, words, typeWords[found]), "%s", next)
}

func unknownKey(top, parent reflect.Type, key toml.Key, at int) error {
	unknown := fmt.Errorf("unknown key %s", key[:at+1])
	var names []string
	for name := range fieldsOf(parent) {
		names = append(names, name)
	}
	slices.Sort(names)
	nearest, isTypo := typo.Nearest(key[at], names)
	if home := findElsewhere(top, key[at], ""); !isTypo && home != "" {
		return hint.Usage(unknown, "%s belongs %s", key[at], home)
	}
	if !isTypo && at == 2 {
		return hint.Usage(unknown, `the nearest key is %s; a name with dots in it needs quotes, as in [%s."%s.%s"]`, nearest,
			key[0], key[1], key[2])
	}
	return hint.Usage(unknown, "the nearest key is %s", nearest)
}

// findElsewhere says under which table a key is right, or "".
func findElsewhere(t reflect.Type, name, table string) string {
	if t.Kind() == reflect.Map {
		return findElsewhere(t.Elem(), name, table+".NAME")
	}
	if t.Kind() != reflect.Struct {
		return ""
	}
	fields := fieldsOf(t)
	if _, here := fields[name]; here && table == "" {
		return "at the top of the file, before any [table]"
	} else if here {
		return "under [" + table[1:] + "]"
	}
	var homes []string
	for key, field := range fields {
		if home := findElsewhere(field.Type, name, table+"."+key); home != "" {
			homes = append(homes, home)
		}
	}
	slices.Sort(homes)
	return strings.Join(homes, " or ")
}
