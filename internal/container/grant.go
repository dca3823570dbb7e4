package container

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxIndexes bounds what a count or a range is expanded to.
const maxIndexes = 256

// A Grant is the cards that a container was given.
type Grant struct {
	// IDs are as NVIDIA's toolkit reads them: "all", indexes, UUIDs or PCI addresses, and for slices MIG-UUID or GPU:SLICE.
	IDs []string
	// AMDIDs are as AMD's toolkit reads them: "all", indexes, or unique ids in hex, with or without 0x. A link in
	// /dev/dri/by-path adds a PCI address.
	AMDIDs []string
	// Nodes are paths of the host: /dev/nvidia3, /dev/dri/renderD129, /dev/dri/card1, or AllRenderNodes.
	Nodes []string
	// SliceNodes are those of SliceNodesDir that it was given one by one. They narrow a GPU's node to some of its slices.
	SliceNodes []string
	// Unclear is set when it may hold other cards too.
	Unclear bool
}

var plainRuntime = regexp.MustCompile(`^(runc|crun|nvidia|amd|io\.containerd\.runc\.v[12]|)$`)

// HasNVIDIANode reports whether any of the nodes is a /dev/nvidiaN.
func (g Grant) HasNVIDIANode() bool { return slices.ContainsFunc(g.Nodes, nvidiaNode.MatchString) }

// Grant returns the cards that c was given. Of several requests Docker honours
// the last or all, by version, so all count.
func (c *Container) Grant() Grant {
	grant := Grant{IDs: slices.Clone(c.buses)}
	grant.addIDs(c.requestedIDs(asksNVIDIA, c.visibleDevices(), "nvidia"), &grant.IDs)
	grant.addIDs(c.requestedIDs(asksAMD, c.amdVisibleDevices(), "amd"), &grant.AMDIDs)
	grant.AMDIDs = expandRanges(grant.AMDIDs)
	for _, request := range c.Requests {
		if request.Driver == "cdi" {
			var otherDevices []string
			grant.addIDs(request.DeviceIDs, &otherDevices)
		}
	}
	paths := slices.Concat(c.nodes, c.Mounts)
	for _, device := range c.Devices {
		paths = append(paths, device.PathOnHost)
	}
	for _, file := range paths {
		grant.addPath(file)
	}
	grant.SliceNodes = sliceNodes(paths)
	if !c.nodesKnown {
		mountsDev := slices.Contains(c.Mounts, "/dev") || slices.Contains(c.Mounts, "/dev/")
		grant.Unclear = c.Status == "" || !plainRuntime.MatchString(c.Runtime) || mountsDev
	}
	return grant
}

// requestedIDs returns what one vendor's toolkit was asked for, by requests or by its variable.
func (c *Container) requestedIDs(asks func(driver string, capabilities []string) bool, variable []string, runtime string) (ids []string) {
	requested, readsVariable, count := false, false, 0
	for _, request := range c.Requests {
		if !asks(request.Driver, slices.Concat(request.Capabilities...)) {
			continue
		}
		requested = true
		switch {
		case len(request.DeviceIDs) > 0:
			ids = append(ids, request.DeviceIDs...)
		case request.Count < 0:
			ids = append(ids, "all")
		case request.Count == 0:
			readsVariable = true
		default:
			count = max(count, request.Count)
		}
	}
	for index := range min(count, maxIndexes) {
		ids = append(ids, strconv.Itoa(index))
	}
	if readsVariable || !requested && strings.HasPrefix(c.Runtime, runtime) {
		ids = append(ids, variable...)
	}
	return ids
}

// addIDs adds CDI names to the ids of their own vendor, and all others to plain.
func (g *Grant) addIDs(ids []string, plain *[]string) {
	for _, id := range ids {
		id = strings.TrimSpace(id)
		switch {
		case nvidiaCDIName.MatchString(id):
			g.IDs = append(g.IDs, nvidiaCDIName.ReplaceAllString(id, ""))
		case amdCDIName.MatchString(id):
			g.AMDIDs = append(g.AMDIDs, amdCDIName.ReplaceAllString(id, ""))
		default:
			*plain = append(*plain, id)
		}
	}
}

func (g *Grant) addPath(file string) {
	file = path.Clean(file)
	if !IsCardPath(file) || slices.Contains(g.Nodes, file) {
		return
	}
	if link := renderLink.FindStringSubmatch(file); link != nil {
		g.AMDIDs = append(g.AMDIDs, link[1])
	} else if nvidiaNode.MatchString(file) || renderNode.MatchString(file) || file == AllRenderNodes {
		g.Nodes = append(g.Nodes, file)
	}
}

// sliceNodes returns those of paths that admit to a slice, or none if a folder among them admits to all.
func sliceNodes(paths []string) (nodes []string) {
	for _, file := range paths {
		file = path.Clean(file)
		if file == SliceNodesDir || file == "/dev" {
			return nil
		}
		if path.Dir(file) == SliceNodesDir {
			nodes = append(nodes, file)
		}
	}
	return nodes
}

// expandRanges turns 0-2, which AMD's toolkit takes, into 0, 1 and 2.
func expandRanges(ids []string) (expanded []string) {
	var inRange [maxIndexes]bool
	for _, id := range ids {
		from, to, _ := strings.Cut(id, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil {
			expanded = append(expanded, id)
			continue
		}
		for index := first; index <= min(last, maxIndexes-1); index++ {
			inRange[index] = true
		}
	}
	for index, isIn := range inRange {
		if isIn {
			expanded = append(expanded, strconv.Itoa(index))
		}
	}
	return expanded
}

func (c *Container) amdVisibleDevices() []string {
	value, _ := c.variable("AMD_VISIBLE_DEVICES")
	switch strings.ToLower(value) {
	case "", "none", "void":
		return nil
	case "all":
		return []string{"all"}
	}
	return strings.Split(value, ",")
}

// visibleDevices reads NVIDIA_VISIBLE_DEVICES as the toolkit does.
func (c *Container) visibleDevices() []string {
	value, set := c.variable("NVIDIA_VISIBLE_DEVICES")
	if !set {
		_, cuda := c.variable("CUDA_VERSION")
		if _, modern := c.variable("NVIDIA_REQUIRE_CUDA"); cuda && !modern {
			return []string{"all"}
		}
	}
	ids := strings.Split(value, ",")
	if value == "" || value == "none" || slices.Contains(ids, "void") {
		return nil
	}
	return ids
}

func (c *Container) variable(name string) (value string, set bool) {
	for _, entry := range slices.Backward(c.Env) {
		value, set = strings.CutPrefix(entry, name+"=")
		if set {
			return value, true
		}
	}
	return "", false
}
