// Package cdi reads which device nodes a host's CDI files give for each NVIDIA card. Such a file is written
// once, and a card's node may be another after any boot.
package cdi

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/fleet/fleet/internal/job"
)

const nvidiaKind = "nvidia.com/gpu"

// Dirs are where engines look for CDI files. Of two devices of one name they take the later folder's.
var Dirs = []string{"/etc/cdi", "/var/run/cdi"}

// A Device is what a CDI file gives for one name.
type Device struct {
	File  string
	Nodes []string
}

// Devices are NVIDIA's, by name.
type Devices map[string]Device

// Load reads the files in dirs. It passes over one that cannot be read.
func Load(dirs ...string) Devices {
	devices := Devices{}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // most hosts have no such folder
		for _, entry := range entries {
			file := filepath.Join(dir, entry.Name())
			if !slices.Contains([]string{".yaml", ".json"}, filepath.Ext(file)) {
				continue
			}
			text, _ := os.ReadFile(file)
			parsed := parse(text)
			if parsed.kind != nvidiaKind {
				continue
			}
			for _, device := range parsed.devices {
				devices[device.name] = Device{File: file, Nodes: device.nodes}
			}
		}
	}
	return devices
}

// Stale returns a file that would give a container other nodes than those of its cards, and how they differ.
// file is "" if they are right, or if the files do not name every card, so that an engine cannot go by them.
func (d Devices) Stale(access job.Access) (file string, mismatch job.NodeMismatch) {
	var given []string
	for _, id := range access.ToolkitIDs {
		device, isNamed := d[id]
		if !isNamed {
			return "", job.NodeMismatch{}
		}
		given = append(given, device.Nodes...)
		if file == "" || access.CompareNodes(device.Nodes).Foreign != nil {
			file = device.File
		}
	}
	mismatch = access.CompareNodes(given)
	if file == "" || mismatch.IsZero() {
		return "", job.NodeMismatch{}
	}
	return file, mismatch
}
