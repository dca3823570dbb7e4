package lab

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// cgroupName is the cgroup below which this lab's containers run. Cgroups are all that a lab leaves on the machine.
var cgroupName string

// removeCgroups removes a cgroup and those below it, from every hierarchy, once their processes have ended.
// It thaws them first: under cgroup v1 a paused container outlives SIGKILL, and keeps its whole host from ending.
func removeCgroups(name string) error {
	if name == "" {
		return errors.New("no cgroup is named")
	}
	return eventually(20*time.Second, func() error {
		tops, _ := filepath.Glob("/sys/fs/cgroup/*/" + name)
		var dirs []string
		for _, top := range append(tops, "/sys/fs/cgroup/"+name) {
			_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				} else if err == nil && entry.Name() == "freezer.state" {
					_ = os.WriteFile(path, []byte("THAWED"), 0)
				}
				return nil
			})
		}
		for _, dir := range slices.Backward(dirs) {
			if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	})
}
