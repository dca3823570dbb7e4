package dpdispatcher

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/typo"
)

// A node is a part of a JSON file, and where it stands.
type node struct {
	file, path string
	raw        json.RawMessage
}

func readFile(name string) (node, error) {
	text, err := textfile.Read(name)
	if err != nil {
		return node{}, textfile.Refuse(err, "name a JSON file that you can read")
	}
	n := node{file: name}
	if broken, isBroken := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), &n.raw)); isBroken {
		return n, explainSyntax(name, text, broken)
	}
	if bytes.Contains(n.raw, []byte(`\u0000`)) {
		return n, n.invalid("", "holds a NUL, which no shell can carry", "take it out")
	}
	return n, nil
}

func (n node) key(name string) string { return strings.Trim(n.path+"."+name, ".") }

func (n node) invalid(key, problem, next string) error {
	subject := n.key(key)
	if subject == "" {
		subject = "it"
	}
	return hint.Usage(fmt.Errorf("%s: %s %s", n.file, subject, problem), "%s", next)
}

func (n node) members() (members map[string]json.RawMessage) {
	_ = json.Unmarshal(n.raw, &members) // what is no object has none
	return members
}

// member returns a node with no text if there is no such member.
func (n node) member(name string) node {
	raw := n.members()[name]
	if string(raw) == "null" {
		raw = nil
	}
	return node{n.file, n.key(name), raw}
}

// unwrapped returns the member of that name, or else n, which is taken to be that object itself.
func (n node) unwrapped(name string) node {
	if inner := n.member(name); inner.raw != nil {
		return inner
	}
	return n
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "text in quotes", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false",
	reflect.Slice: "a list", reflect.Struct: "an object",
}

// decode reads an object into the struct, and returns a warning for each key that the struct lacks.
func decode[T any](n node, into *T, alsoKnown ...string) (warnings []string, err error) {
	if n.raw == nil {
		return nil, nil
	}
	err = json.Unmarshal(n.raw, into)
	if wrong, isType := errors.AsType[*json.UnmarshalTypeError](err); isType {
		return nil, n.invalid(wrong.Field, "has a value of the wrong kind", "give "+kindNames[wrong.Type.Kind()])
	} else if err != nil {
		return nil, n.invalid("", "cannot be used: "+err.Error(), "correct it")
	}
	known := alsoKnown
	for field := range reflect.TypeFor[T]().Fields() {
		if name := field.Tag.Get("json"); name != "" && name != "-" {
			known = append(known, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.members())) {
		if strings.HasPrefix(name, "_") || slices.Contains(known, name) {
			continue
		}
		warning := fmt.Sprintf("%s: %s is not a key that fleet knows, and is ignored", n.file, n.key(name))
		if nearest, isTypo := typo.Nearest(name, known); isTypo {
			return nil, n.invalid(name, "is not a key", "did you mean "+nearest+"?")
		}
		warnings = append(warnings, warning)
	}
	return warnings, nil
}
