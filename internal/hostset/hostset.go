// Package hostset turns what people write into hosts: sets, ranges, host files and Ansible inventories.
package hostset

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/typo"
	"github.com/fleet/fleet/remote"
)

const setForm = "write a set as groups, hosts and ranges with commas between: machines,alice@dgx:2222,gpu[01-08]"

// Groups maps a group's name to its members, each of which is a set.
type Groups map[string][]string

// Select returns the hosts of the sets in include, less those of the sets in exclude, in the order they were named.
func (g Groups) Select(include, exclude []string) ([]remote.Target, error) {
	targets, err := g.Expand(include)
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return nil, hint.Usage(fmt.Errorf("the set %q has no hosts", strings.Join(include, ",")), setForm)
	}
	return g.exclude(targets, exclude)
}

func (g Groups) exclude(targets []remote.Target, sets []string) ([]remote.Target, error) {
	byHost := map[string][]remote.Target{}
	for _, t := range targets {
		byHost[strings.ToLower(t.Host)] = append(byHost[strings.ToLower(t.Host)], t)
		if t.Name != t.Host {
			byHost[strings.ToLower(t.Name)] = append(byHost[strings.ToLower(t.Name)], t)
		}
	}
	excluded, count := map[remote.Target]bool{}, 0
	for _, set := range sets {
		items := Split(set)
		if len(items) == 0 {
			return nil, hint.Usage(errors.New("the set to exclude is empty"), setForm)
		}
		for _, item := range items {
			named, err := g.Expand([]string{item})
			if err != nil {
				return nil, err
			}
			count += len(named)
			if count > MaxHosts {
				return nil, hint.Usage(fmt.Errorf("the set to exclude is too large: %w", errTooManyHosts), setForm)
			}
			matched := false
			for _, n := range named {
				for _, t := range byHost[strings.ToLower(n.Host)] {
					if (n.User == "" || t.User == "" || n.User == t.User) && (n.Port == 0 || t.Port == 0 || n.Port == t.Port) {
						excluded[t], matched = true, true
					}
				}
			}
			if !matched {
				nearest, _ := typo.Nearest(item, slices.Sorted(maps.Keys(byHost)))
				return nil, hint.Usage(fmt.Errorf("excluding %s matches none of the hosts", item),
					"the nearest is %s; 'fleet on SET hosts' lists them", nearest)
			}
		}
	}
	targets = slices.DeleteFunc(targets, func(t remote.Target) bool { return excluded[t] })
	if len(targets) == 0 {
		return nil, hint.Usage(errors.New("every host is excluded"), "exclude fewer")
	}
	return targets, nil
}

type expansion struct {
	groups  Groups
	targets []remote.Target
	seen    map[remote.Target]bool
	visited map[string]bool // groups
	named   int
}

// Expand returns the hosts of sets, each once.
func (g Groups) Expand(sets []string) ([]remote.Target, error) {
	e := expansion{groups: g, seen: map[remote.Target]bool{}, visited: map[string]bool{}}
	err := e.add(sets, nil)
	return e.targets, err
}

func (e *expansion) add(sets, within []string) error {
	for _, set := range sets {
		for _, item := range Split(set) {
			members, isGroup := e.groups[item]
			var err error
			switch {
			case !isGroup || len(within) > 0 && within[len(within)-1] == item: // a group may be named after its host
				if err = e.addHosts(item); err != nil && len(within) > 0 {
					err = fmt.Errorf("group %s: %w", within[len(within)-1], err)
				}
			case slices.Contains(within, item):
				err = hint.Usage(fmt.Errorf("group %s contains itself, through %s", item, within[len(within)-1]), "take one out of the other")
			case len(within) >= maxGroupDepth:
				err = hint.Usage(fmt.Errorf("group %s: %w", within[0], errGroupsTooDeep), "list the inner groups side by side")
			case !e.visited[item]:
				e.visited[item] = true
				err = e.add(members, append(within, item))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *expansion) addHosts(item string) error {
	names, err := ExpandRanges(item)
	e.named += len(names)
	if err == nil && e.named > MaxHosts {
		err = fmt.Errorf("the set is too large: %w", errTooManyHosts)
	}
	if err != nil {
		return hint.Usage(err, setForm)
	}
	for _, name := range names {
		target, err := remote.ParseTarget(name)
		if err != nil {
			return err
		}
		if same := (remote.Target{Host: strings.ToLower(target.Host), User: target.User, Port: target.Port}); !e.seen[same] {
			e.seen[same] = true
			e.targets = append(e.targets, target)
		}
	}
	return nil
}

// Of returns the groups that each of hosts is in.
func (g Groups) Of(hosts []string) map[string][]string {
	groups := map[string][]string{}
	for _, host := range hosts {
		groups[host] = nil
	}
	for _, group := range slices.Sorted(maps.Keys(g)) {
		targets, _ := g.Expand([]string{group}) // a broken group is reported when it is used
		for _, t := range targets {
			if others, wanted := groups[t.Name]; wanted {
				groups[t.Name] = append(others, group)
			}
		}
	}
	return groups
}
