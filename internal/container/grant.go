package container

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Grant is the cards that a container was given.
type Grant struct {
	// IDs are as the toolkit reads them: "all", indexes, UUIDs or PCI addresses.
	IDs []string
	// Minors are the N of its /dev/nvidiaN.
	Minors []int
	// Unclear is set when it may hold other cards too.
	Unclear bool
}

var (
	cardNode     = regexp.MustCompile(`^(?:/dev/)?nvidia(\d+)$`)
	cdiName      = regexp.MustCompile(`^(?:[a-z]+\.)?nvidia\.com/gpu=(?:gpu)?`)
	plainRuntime = regexp.MustCompile(`^(runc|crun|nvidia|io\.containerd\.runc\.v[12]|)$`)
)

// NodeMinor returns the N of /dev/nvidiaN.
func NodeMinor(node string) (minor int, isCard bool) {
	match := cardNode.FindStringSubmatch(node)
	if match == nil {
		return 0, false
	}
	minor, err := strconv.Atoi(match[1])
	return minor, err == nil
}

// IsCDIName reports whether a device is a card named the CDI way.
func IsCDIName(device string) bool { return cdiName.MatchString(device) }

// IsGPURequest reports whether Docker would answer a device request with NVIDIA cards.
func IsGPURequest(driver string, capabilities, ids []string) bool {
	if driver == "" {
		return slices.ContainsFunc(capabilities, func(c string) bool { return c == "gpu" || c == "nvidia" || IsDriverCapability(c) })
	}
	return strings.HasPrefix(driver, "nvidia") || slices.ContainsFunc(ids, IsCDIName)
}

// IsDriverCapability reports whether c selects libraries of the NVIDIA driver.
func IsDriverCapability(c string) bool {
	return slices.Contains([]string{"compute", "utility", "graphics", "video", "display", "compat32"}, c)
}

// Grant returns the cards that c was given. Of several requests Docker honours
// the last or all, by version, so all count.
func (c *Container) Grant() Grant {
	var grant Grant
	requested, readsVariable, count := false, false, 0
	for _, request := range c.Requests {
		if !IsGPURequest(request.Driver, slices.Concat(request.Capabilities...), request.DeviceIDs) {
			continue
		}
		requested = true
		switch {
		case len(request.DeviceIDs) > 0:
			grant.IDs = append(grant.IDs, request.DeviceIDs...)
		case request.Count < 0:
			grant.IDs = append(grant.IDs, "all")
		case request.Count == 0:
			readsVariable = true
		default:
			count = max(count, request.Count)
		}
	}
	for index := range min(count, 256) {
		grant.IDs = append(grant.IDs, strconv.Itoa(index))
	}
	if readsVariable || !requested && strings.HasPrefix(c.Runtime, "nvidia") {
		grant.IDs = append(grant.IDs, c.visibleDevices()...)
	}
	for i, id := range grant.IDs {
		grant.IDs[i] = cdiName.ReplaceAllString(strings.TrimSpace(id), "")
	}

	nodes := slices.Clone(c.nodes)
	for _, device := range c.Devices {
		nodes = append(nodes, device.PathOnHost)
	}
	for _, node := range nodes {
		if minor, isCard := NodeMinor(node); isCard {
			grant.Minors = append(grant.Minors, minor)
		}
	}
	if !c.nodesKnown {
		grant.Unclear = c.Status == "" || !plainRuntime.MatchString(c.Runtime)
		for _, source := range c.Mounts {
			if minor, isCard := NodeMinor(source); isCard {
				grant.Minors = append(grant.Minors, minor)
			}
			grant.Unclear = grant.Unclear || source == "/dev" || source == "/dev/"
		}
	}
	return grant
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
