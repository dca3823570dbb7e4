package container

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// AllRenderNodes is the folder with the node of every AMD card.
const AllRenderNodes = "/dev/dri"

// SliceNodesDir has the nodes that admit a process to a MIG slice.
const SliceNodesDir = "/dev/nvidia-caps"

var (
	nvidiaNode = regexp.MustCompile(`^(?:/dev/)?nvidia\d+$`)
	renderNode = regexp.MustCompile(`^/dev/dri/(?:renderD|card)\d+$`)
	renderLink = regexp.MustCompile(`^/dev/dri/by-path/pci-([0-9a-f:.]+)-(?:render|card)$`)

	// NVIDIA's files may name cards gpu0 and slices mig0:1.
	nvidiaCDIName = regexp.MustCompile(`^(?:[a-z]+\.)?nvidia\.com/gpu=(?:gpu|mig)?`)
	amdCDIName    = regexp.MustCompile(`^amd\.com/gpu=`)
)

// IsCardPath reports whether a container that is given this path of its host has a card by it.
func IsCardPath(file string) bool {
	file = path.Clean(file)
	isNVIDIA := nvidiaNode.MatchString(file) && path.IsAbs(file)
	return isNVIDIA || file == AllRenderNodes || strings.HasPrefix(file, AllRenderNodes+"/")
}

// IsCDIName reports whether a device is a card named the CDI way.
func IsCDIName(device string) bool {
	return nvidiaCDIName.MatchString(device) || amdCDIName.MatchString(device)
}

// IsGPURequest reports whether Docker would answer a device request with cards.
func IsGPURequest(driver string, capabilities, ids []string) bool {
	return asksNVIDIA(driver, capabilities) || asksAMD(driver, capabilities) || slices.ContainsFunc(ids, IsCDIName)
}

func asksNVIDIA(driver string, capabilities []string) bool {
	if driver != "" {
		return strings.HasPrefix(driver, "nvidia")
	}
	return slices.ContainsFunc(capabilities, func(c string) bool { return c == "gpu" || c == "nvidia" || IsDriverCapability(c) })
}

// A request that names no vendor goes to whichever toolkit the host has, so it asks both.
func asksAMD(driver string, capabilities []string) bool {
	if driver != "" {
		return driver == "amd"
	}
	return len(capabilities) > 0 && !slices.ContainsFunc(capabilities, func(c string) bool { return c != "gpu" && c != "amd" })
}

// IsDriverCapability reports whether c selects libraries of the NVIDIA driver.
func IsDriverCapability(c string) bool {
	return slices.Contains([]string{"compute", "utility", "graphics", "video", "display", "compat32"}, c)
}
