package hostset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/yamlfile"
)

const yamlInventoryForm = "a YAML inventory has groups at the top, each with 'hosts:', 'children:' or 'vars:', as in:\n" +
	"  all:\n    hosts:\n      gpu1:\n      gpu2:\n        ansible_host: 10.0.0.2"

// No host's name is such a word. Two colons are an IPv6 address's.
var firstWordOfYAML = regexp.MustCompile(`^(---|-|%YAML|\{.*|[^:]+:)$`)

func (f *File) readYAMLInventory(text string) error {
	top, err := yamlfile.Parse(text)
	if err != nil || top == nil {
		return err
	}
	v := newInventory(f)
	if top.Kind != yaml.MappingNode {
		err = errors.New("this YAML does not hold groups")
	} else {
		err = v.eachEntry(top, 0, func(name string, group *yaml.Node) error { return v.addYAMLGroup(name, group, 0) })
	}
	if err != nil {
		return hint.With(err, "%s", hint.Next(err, yamlInventoryForm))
	}
	v.fillUngrouped()
	return v.resolve()
}

// A lineError has been given the line of the innermost entry that it arose in.
type lineError struct{ error }

func (e lineError) Unwrap() error { return e.error }

// eachEntry visits the keys of a mapping with their values. Like Ansible, it takes a bare name for a key without a value.
func (v *inventory) eachEntry(n *yaml.Node, depth int, visit func(key string, value *yaml.Node) error) error {
	if depth > maxGroupDepth {
		return errGroupsTooDeep
	}
	// Aliases can make a small file endless.
	if err := v.countMembers(1); err != nil {
		return err
	}
	visitAt := func(key, value *yaml.Node) error {
		err := v.countMembers(1)
		if err == nil {
			err = visit(key.Value, followAlias(value))
		}
		if _, hasLine := errors.AsType[lineError](err); err != nil && !hasLine {
			return lineError{fmt.Errorf("line %d: %w", key.Line, err)}
		}
		return err
	}
	n = followAlias(n)
	switch {
	case n.Tag == "!!null":
	case n.Kind == yaml.ScalarNode:
		return visitAt(n, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			if err := v.eachEntry(item, depth+1, visit); err != nil {
				return err
			}
		}
	default:
		// What is merged in comes first, so that the mapping's own keys win.
		for pair := range slices.Chunk(n.Content, 2) {
			if pair[0].Tag != "!!merge" {
				continue
			}
			if err := v.eachEntry(pair[1], depth+1, visit); err != nil {
				return err
			}
		}
		for pair := range slices.Chunk(n.Content, 2) {
			if pair[0].Tag == "!!merge" {
				continue
			}
			if err := visitAt(followAlias(pair[0]), pair[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

func followAlias(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

func isMappingOrEmpty(n *yaml.Node) bool { return n.Kind == yaml.MappingNode || n.Tag == "!!null" }

func (v *inventory) addYAMLGroup(name string, group *yaml.Node, depth int) error {
	switch {
	case name == "plugin" && group.Kind == yaml.ScalarNode, name == "_meta":
		return hint.With(errors.New("this is a dynamic inventory, which only Ansible can read"),
			"write its hosts to a file with: ansible-inventory -i FILE --list --yaml")
	case !isMappingOrEmpty(group):
		return fmt.Errorf("the group %.80s has no 'hosts:' above its hosts", name)
	}
	v.declare(name)
	return v.eachEntry(group, depth, func(key string, value *yaml.Node) error {
		switch key {
		case "hosts":
			return v.eachEntry(value, depth, func(pattern string, vars *yaml.Node) error {
				own := variables{}
				if err := v.setYAMLVariables(own, vars); err != nil {
					return err
				}
				return v.addHosts(name, pattern, own)
			})
		case "children":
			return v.eachEntry(value, depth, func(child string, definition *yaml.Node) error {
				if name != "all" { // which is above every group anyway
					v.children[name] = append(v.children[name], child)
				}
				return v.addYAMLGroup(child, definition, depth+1)
			})
		case "vars":
			return v.setYAMLVariables(variablesOf(v.groupVars, name), value)
		}
		return fmt.Errorf("the group %.80s has the key %.80s, and not hosts, children or vars", name, key)
	})
}

func (v *inventory) setYAMLVariables(into variables, vars *yaml.Node) error {
	if !isMappingOrEmpty(vars) {
		return errors.New("variables must be written as NAME: VALUE, one a line")
	}
	return v.eachEntry(vars, 0, func(key string, value *yaml.Node) error {
		if value.Tag == "!!null" {
			return nil
		}
		if (value.Kind != yaml.ScalarNode || value.Tag == "!vault") && slices.Contains(readVariables, shortVariableName(key)) {
			return hint.With(fmt.Errorf("%s is not plain text", key), "write its value there, or say it in the ssh config")
		}
		return into.set(key, strings.TrimSpace(value.Value))
	})
}

// fillUngrouped gives "ungrouped" the hosts that only "all" lists.
func (v *inventory) fillUngrouped() {
	grouped := map[string]bool{}
	for name, hosts := range v.members {
		for _, host := range hosts {
			grouped[host] = grouped[host] || name != "all"
		}
	}
	for _, host := range v.members["all"] {
		if !grouped[host] {
			v.members["ungrouped"] = append(v.members["ungrouped"], host)
		}
	}
}
