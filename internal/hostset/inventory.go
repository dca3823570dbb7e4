package hostset

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/syntax"
	"github.com/fleet/fleet/remote"
)

// maxMemberships bounds the pairs of a group and a host or group below it.
const maxMemberships = 2_000_000

var errTooManyMembers = fmt.Errorf("its groups have more than %d members in all", maxMemberships)

// An inventory is an Ansible inventory, in INI or YAML, as it is being read.
type inventory struct {
	file      *File
	members   map[string][]string
	children  map[string][]string
	groupVars map[string]variables
	hostVars  map[string]variables

	memberships int
}

func newInventory(file *File) *inventory {
	return &inventory{
		file: file, members: map[string][]string{}, children: map[string][]string{},
		groupVars: map[string]variables{}, hostVars: map[string]variables{},
	}
}

// declare makes a group known, though it may stay empty.
func (v *inventory) declare(group string) {
	if _, known := v.members[group]; !known {
		v.members[group] = nil
	}
}

func (v *inventory) countMembers(n int) error {
	v.memberships += n
	if v.memberships > maxMemberships {
		return errTooManyMembers
	}
	return nil
}

var (
	readVariables   = []string{"host", "port", "user", "connection"}
	warnedVariables = []string{"private_key_file", "common_args", "extra_args"}
)

// variables are Ansible's, without "ansible_" or the older "ansible_ssh_" in front.
type variables map[string]string

// shortVariableName returns "" for a variable that is not Ansible's own.
func shortVariableName(name string) string {
	name, isAnsibles := strings.CutPrefix(strings.ToLower(name), "ansible_")
	if !isAnsibles {
		return ""
	}
	return strings.TrimPrefix(name, "ssh_")
}

// setWord takes KEY=VALUE.
func (v variables) setWord(word string) error {
	key, value, ok := cutSetting(word)
	if !ok {
		return fmt.Errorf("%.20q is not KEY=VALUE", word)
	}
	return v.set(key, value)
}

func (v variables) set(name, value string) error {
	if err := syntax.FindLookalike(name); err != nil {
		return err
	}
	key := shortVariableName(name)
	switch {
	case slices.Contains(readVariables, key) && len(value) > maxNameLength:
		return nameTooLong(value)
	case slices.Contains(readVariables, key) || slices.Contains(warnedVariables, key):
		v[key] = value
	}
	return nil
}

func variablesOf(all map[string]variables, name string) variables {
	if all[name] == nil {
		all[name] = variables{}
	}
	return all[name]
}

func (f *File) readInventory(lines iter.Seq[hostLine]) error {
	v := newInventory(f)
	group, kind := "ungrouped", ""
	for line := range lines {
		var err error
		title := sectionTitle.FindStringSubmatch(line.words[0])
		switch {
		case title != nil:
			group, kind = title[1], title[2]
			if kind != "" && kind != "vars" && kind != "children" {
				err = fmt.Errorf("a section cannot be of the kind %q", kind)
			} else if kind != "vars" {
				v.declare(group)
			}
		case kind == "vars":
			err = variablesOf(v.groupVars, group).setWord(strings.Join(line.words, " "))
		case kind == "children":
			v.children[group] = append(v.children[group], line.words[0])
		default:
			err = v.addHostLine(group, line.words)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line.number, err)
		}
	}
	return v.resolve()
}

func (v *inventory) addHostLine(group string, words []string) error {
	own := variables{}
	for _, word := range words[1:] {
		if err := own.setWord(word); err != nil {
			return err
		}
	}
	return v.addHosts(group, words[0], own)
}

func (v *inventory) addHosts(group, pattern string, own variables) error {
	if len(pattern) > maxNameLength {
		return nameTooLong(pattern)
	}
	items, err := withPlainRanges(pattern)
	if err != nil {
		return err
	}
	var names []string
	for _, item := range items {
		more, err := ExpandRanges(item)
		names = append(names, more...)
		if err != nil || len(names) > MaxHosts {
			return cmp.Or(err, errTooManyHosts)
		}
	}
	if err := v.countMembers(len(names)); err != nil {
		return err
	}
	for _, name := range names {
		target, err := remote.ParseTarget(name)
		if err != nil {
			return err
		}
		if v.hostVars[target.Host] == nil {
			if err := v.file.addNames([]string{target.Host}); err != nil {
				return err
			}
		}
		vars := variablesOf(v.hostVars, target.Host)
		if target.Port != 0 {
			vars["port"] = strconv.Itoa(target.Port)
		}
		if target.User != "" {
			vars["user"] = target.User
		}
		maps.Copy(vars, own)
		v.members[group] = append(v.members[group], target.Host)
	}
	return nil
}

var ansibleRange = regexp.MustCompile(`\[(?:([a-zA-Z]):([a-zA-Z])(?::(\d{1,6}))?|(\d{1,9}):(\d{1,9}):(\d{1,6}))\]`)

// withPlainRanges spells out the ranges that only Ansible has: of letters, and with a step.
func withPlainRanges(pattern string) ([]string, error) {
	m := ansibleRange.FindStringSubmatch(pattern)
	if m == nil {
		return []string{pattern}, nil
	}
	step, _ := strconv.Atoi(cmp.Or(m[3], m[6], "1")) // digits, as below
	first, _ := strconv.Atoi(m[4])
	last, _ := strconv.Atoi(m[5])
	spell := func(n int) string { return fmt.Sprintf("%0*d", len(m[4]), n) }
	if m[1] != "" {
		first = int(m[1][0])
		last = int(m[2][0])
		spell = func(n int) string { return string(rune(n)) }
	}
	if step == 0 || last < first {
		return nil, fmt.Errorf("the range %s is empty", m[0])
	}
	before, after, _ := strings.Cut(pattern, m[0])
	ends, err := withPlainRanges(after)
	if err != nil || ((last-first)/step+1)*len(ends) > MaxHosts {
		return nil, cmp.Or(err, errTooManyHosts)
	}
	var patterns []string
	for n := first; n <= last; n += step {
		for _, end := range ends {
			patterns = append(patterns, before+spell(n)+end)
		}
	}
	return patterns, nil
}

// resolve gives each group all of its hosts, and each host its variables: a
// host's own win over its group's, and a group's over its parent's.
func (v *inventory) resolve() error {
	v.members["all"], v.memberships = v.file.names, 0
	names := slices.Sorted(maps.Keys(v.members))
	depth := map[string]int{"all": -1}
	v.file.groups = map[string][]string{}
	for _, name := range names {
		var err error
		v.file.groups[name], err = v.appendHostsBelow(nil, []string{name}, depth, map[string]int{})
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return depth[a] - depth[b] })
	merged := map[string]variables{}
	for _, group := range names {
		for _, host := range v.file.groups[group] {
			maps.Copy(variablesOf(merged, host), v.groupVars[group])
		}
	}
	for _, host := range v.file.names {
		maps.Copy(merged[host], v.hostVars[host])
		target, err := merged[host].target(host)
		if err != nil {
			return fmt.Errorf("host %s: %w", host, err)
		}
		v.file.targets[strings.ToLower(host)] = target
		for _, key := range warnedVariables {
			if merged[host][key] != "" && len(v.file.Warnings) == 0 {
				v.file.Warnings = append(v.file.Warnings, "ansible_ssh_"+key+" is not read; say it in the ssh config, or with -i or -J")
			}
		}
	}
	return nil
}

// appendHostsBelow takes a chain of groups, each a child of the one before. seen has the longest chain to each group so far.
func (v *inventory) appendHostsBelow(hosts, chain []string, depth, seen map[string]int) ([]string, error) {
	group := chain[len(chain)-1]
	own, defined := v.members[group]
	switch {
	case !defined && group != "ungrouped":
		return nil, fmt.Errorf("[%s:children] names %s, which has no section", chain[len(chain)-2], group)
	case slices.Contains(chain[:len(chain)-1], group):
		return nil, fmt.Errorf("the group %s contains itself", group)
	case len(chain) > maxGroupDepth:
		return nil, errGroupsTooDeep
	case seen[group] >= len(chain):
		return hosts, nil
	case seen[group] > 0:
		own = nil // they are listed already
	}
	if err := v.countMembers(len(own) + len(v.children[group])); err != nil {
		return nil, err
	}
	hosts = append(hosts, own...)
	seen[group] = len(chain)
	if group != "all" {
		depth[group] = max(depth[group], len(chain))
	}
	for _, child := range v.children[group] {
		var err error
		hosts, err = v.appendHostsBelow(hosts, append(chain, child), depth, seen)
		if err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

func (v variables) target(name string) (remote.Target, error) {
	if v["connection"] == "local" {
		return remote.Target{Host: remote.Local}, nil
	}
	text := cmp.Or(v["host"], name)
	if v["port"] != "" {
		text = net.JoinHostPort(text, v["port"])
	}
	if v["user"] != "" {
		text = v["user"] + "@" + text
	}
	if strings.Contains(text, "{{") {
		return remote.Target{}, hint.With(errors.New("its address, port or login is a template, which only Ansible can fill in"),
			"write the value itself, or take the variable out and say it in the ssh config")
	}
	return remote.ParseTarget(text)
}
