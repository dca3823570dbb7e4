package job

import (
	"path"
	"slices"
	"strings"
)

// A DataFolder is a folder of the host that a job finds in its copy of the project.
type DataFolder struct {
	Name string `json:"name"` // from the project's root
	Path string `json:"path"` // absolute, or beginning with ~/
}

// Data is a project's [data], in the order of its names.
type Data []DataFolder

// Names returns the folders' names.
func (d Data) Names() (names []string) {
	for _, folder := range d {
		names = append(names, folder.Name)
	}
	return names
}

// AddVolumes returns the mounts of a container that has the project at root. One of the user's in a folder's place stays.
func (d Data) AddVolumes(volumes []string, root string) []string {
	all := slices.Clone(volumes)
	for _, folder := range d {
		target := path.Join(root, folder.Name)
		isAtTarget := func(volume string) bool {
			parts := strings.Split(volume, ":")
			return len(parts) > 1 && path.Clean(parts[1]) == target
		}
		if !slices.ContainsFunc(volumes, isAtTarget) {
			all = append(all, folder.Path+":"+target)
		}
	}
	return all
}

// WithHome returns the folders with home in the place of ~.
func (d Data) WithHome(home string) Data {
	located := slices.Clone(d)
	for i, folder := range d {
		if below, isInHome := strings.CutPrefix(folder.Path, "~/"); isInHome {
			located[i].Path = path.Join(home, below)
		}
	}
	return located
}

// OnHost returns where a path of the project lies on the host, if it is in one of the folders.
func (d Data) OnHost(name string) (hostPath string, isData bool) {
	for _, folder := range d {
		if below, found := strings.CutPrefix(name+"/", folder.Name+"/"); found {
			return path.Join(folder.Path, below), true
		}
	}
	return "", false
}
