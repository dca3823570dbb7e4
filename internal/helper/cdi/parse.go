package cdi

import (
	"encoding/json"
	"strings"
)

// A spec is the part of a CDI file that says which nodes belong to which name.
type spec struct {
	kind    string
	devices []namedNodes
}

type namedNodes struct {
	name  string
	nodes []string
}

func parse(text []byte) spec {
	var document struct {
		Kind    string
		Devices []struct {
			Name           string
			ContainerEdits struct{ DeviceNodes []struct{ Path string } }
		}
	}
	if json.Unmarshal(text, &document) != nil {
		return parseYAML(string(text))
	}
	parsed := spec{kind: document.Kind}
	for _, device := range document.Devices {
		named := namedNodes{name: device.Name}
		for _, node := range device.ContainerEdits.DeviceNodes {
			named.nodes = append(named.nodes, node.Path)
		}
		parsed.devices = append(parsed.devices, named)
	}
	return parsed
}

// parseYAML reads the block style that nvidia-ctk writes, in any order of keys and at any indent.
func parseYAML(text string) (parsed spec) {
	type openKey struct {
		name   string
		column int
	}
	var open []openKey
	for line := range strings.Lines(text) {
		entry := strings.TrimLeft(line, " -")
		name, value, isKey := strings.Cut(entry, ":")
		if !isKey || strings.HasPrefix(entry, "#") {
			continue
		}
		column := len(line) - len(entry)
		for len(open) > 0 && open[len(open)-1].column >= column {
			open = open[:len(open)-1]
		}
		beginsItem := strings.Contains(line[:column], "-")
		if beginsItem && len(open) == 1 && open[0].name == "devices" {
			parsed.devices = append(parsed.devices, namedNodes{})
		}
		if len(open) > 0 {
			name = open[len(open)-1].name + "." + name
		}
		open = append(open, openKey{name, column})
		value, _, _ = strings.Cut(value, " #")
		parsed.set(name, strings.Trim(value, " \"'\r\n"))
	}
	return parsed
}

// set takes in the value of a key, which is named with the keys above it.
func (s *spec) set(key, value string) {
	last := len(s.devices) - 1
	switch {
	case key == "kind":
		s.kind = value
	case key == "devices.name" && last >= 0:
		s.devices[last].name = value
	case key == "devices.containerEdits.deviceNodes.path" && last >= 0:
		s.devices[last].nodes = append(s.devices[last].nodes, value)
	}
}
