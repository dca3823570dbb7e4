package compose

import (
	"iter"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/job"
)

// A node is a place in a Compose file. Files are edited as nodes, so that what
// fleet does not know goes through as it is. The zero node is a missing one,
// and reads as empty.
type node struct{ *yaml.Node }

func (n node) clone() node {
	budget := math.MaxInt // no alias is left
	return node{expand(n.Node, &budget, 0)}
}

func (n node) encode() (string, error) {
	text, err := yaml.Marshal(n.Node)
	return string(text), err
}

func (n node) is(kind yaml.Kind) bool { return n.Node != nil && n.Kind == kind }
func (n node) exists() bool           { return n.Node != nil && n.Tag != "!!null" }
func (n node) isTrue() bool           { return strings.EqualFold(n.raw(), "true") }

// raw returns a scalar as it is written, before interpolation.
func (n node) raw() string {
	if !n.is(yaml.ScalarNode) || !n.exists() {
		return ""
	}
	return n.Value
}

// text returns a scalar of a rendered file, where a dollar is always doubled.
func (n node) text() string { return strings.ReplaceAll(n.raw(), "$$", "$") }

func (n node) texts() []string {
	var texts []string
	for _, item := range n.oneOrMany() {
		texts = append(texts, item.text())
	}
	return texts
}

func (n node) find(key string) int {
	for i := 0; n.is(yaml.MappingNode) && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func (n node) get(keys ...string) node {
	for _, key := range keys {
		i := n.find(key)
		if i < 0 {
			return node{}
		}
		n = node{n.Content[i+1]}
	}
	return n
}

// orField reads the many keys that take a scalar, or a mapping with that scalar in field.
func (n node) orField(field string) node {
	if n.is(yaml.MappingNode) {
		return n.get(field)
	}
	return n
}

func (n node) oneOrMany() []node {
	if !n.is(yaml.SequenceNode) {
		if n.exists() {
			return []node{n}
		}
		return nil
	}
	items := make([]node, len(n.Content))
	for i, item := range n.Content {
		items[i] = node{item}
	}
	return items
}

// pairs reads a mapping, or the list of KEY=VALUE and KEY that may stand for one.
func (n node) pairs() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		for i := 0; n.is(yaml.MappingNode) && i < len(n.Content); i += 2 {
			if !yield(n.Content[i].Value, node{n.Content[i+1]}) {
				return
			}
		}
		for i := 0; n.is(yaml.SequenceNode) && i < len(n.Content); i++ {
			value := null()
			key, text, hasValue := strings.Cut(n.Content[i].Value, "=")
			if hasValue {
				value = scalar(text)
			}
			if !yield(key, value) {
				return
			}
		}
	}
}

func (n node) keys() []string {
	var keys []string
	for key := range n.pairs() {
		keys = append(keys, key)
	}
	return keys
}

func (n node) set(key string, value node) {
	if i := n.find(key); i >= 0 {
		n.Content[i+1] = value.Node
	} else {
		n.Content = append(n.Content, scalar(key).Node, value.Node)
	}
}

func (n node) remove(keys ...string) {
	for _, key := range keys {
		for i := n.find(key); i >= 0; i = n.find(key) {
			n.Content = slices.Delete(n.Content, i, i+2)
		}
	}
}

// table returns the mapping at keys, which it makes or turns a list into.
func (n node) table(keys ...string) node {
	for _, key := range keys {
		child := n.get(key)
		if !child.is(yaml.MappingNode) {
			made := mapping()
			for name, value := range child.pairs() {
				made.set(name, value)
			}
			child = made
			n.set(key, child)
		}
		n = child
	}
	return n
}

// extract drops the items of the list at key for which drop is true, and returns them.
func (n node) extract(key string, drop func(node) bool) (dropped []node) {
	var kept []node
	for _, item := range n.get(key).oneOrMany() {
		if drop(item) {
			dropped = append(dropped, item)
		} else {
			kept = append(kept, item)
		}
	}
	if len(kept) == 0 {
		n.remove(key)
	} else {
		n.set(key, list(kept...))
	}
	return dropped
}

func (n node) add(key string, item node) { n.set(key, list(append(n.get(key).oneOrMany(), item)...)) }

func mapping() node { return node{&yaml.Node{Kind: yaml.MappingNode}} }
func null() node    { return node{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}} }

func yes() node { return node{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"}} }

func scalar(raw string) node {
	return node{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: raw}}
}

// literal is a scalar that Compose reads as exactly text, but for a job.Placeholder.
func literal(text string) node { return scalar(job.ComposeText(text)) }

func literals(texts ...string) node {
	items := make([]node, len(texts))
	for i, text := range texts {
		items[i] = literal(text)
	}
	return list(items...)
}

func list(items ...node) node {
	sequence := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		sequence.Content = append(sequence.Content, item.Node)
	}
	return node{sequence}
}
