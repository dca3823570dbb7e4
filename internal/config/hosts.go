package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostset"
	"github.com/fleet/fleet/remote"
)

// GroupNames returns the names of all groups, sorted.
func (c *Config) GroupNames() []string { return slices.Sorted(maps.Keys(c.HostGroups())) }

// HostGroups returns the groups of fleet.toml over those of ~/.fabricrc.
func (c *Config) HostGroups() hostset.Groups {
	groups := hostset.Groups{}
	for key := range c.fabricrc {
		if members, isGroup := c.fabricrc.group(key); isGroup {
			groups[key] = members
		}
	}
	maps.Copy(groups, c.Groups)
	return groups
}

// Select returns the hosts of the sets in include, less those of the sets in
// exclude, in the order they were named. With no sets it takes the default.
func (c *Config) Select(include, exclude []string) ([]remote.Target, error) {
	if len(include) == 0 {
		groups := c.GroupNames()
		switch {
		case c.Default != "":
			include = []string{c.Default}
		case len(groups) == 0:
			include = []string{remote.Local}
		default:
			return nil, hint.Usage(fmt.Errorf("no hosts were named; the groups are: %s", strings.Join(groups, ", ")),
				`begin with 'fleet on %s', or put default = %[1]q in fleet.toml`, groups[0])
		}
	}
	return c.HostGroups().Select(include, exclude)
}

// SelectWith is Select with host files. An inventory's groups become c's.
func (c *Config) SelectWith(files []*hostset.File, include, exclude []string) ([]remote.Target, error) {
	sets, groups := hostset.Merge(files, include)
	if c.Groups == nil {
		c.Groups = map[string][]string{}
	}
	maps.Copy(c.Groups, groups)
	targets, err := c.Select(sets, exclude)
	hostset.Resolve(files, targets)
	return targets, err
}

// HostConfigs returns a function that finds a target's [hosts] table. One under
// the target's own name wins over one for a range.
func (c *Config) HostConfigs() func(remote.Target) Host {
	byName := map[string]Host{}
	for _, key := range slices.Sorted(maps.Keys(c.Hosts)) {
		names, _ := hostset.ExpandRanges(key) // checked when it was read
		for _, name := range names {
			if _, taken := byName[strings.ToLower(name)]; !taken || name == key {
				byName[strings.ToLower(name)] = c.Hosts[key]
			}
		}
	}
	return func(t remote.Target) Host {
		if config, ok := byName[strings.ToLower(t.Name)]; ok {
			return config
		}
		return byName[strings.ToLower(t.Host)]
	}
}
