package compose

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// Mounted is what a service and its dependencies mount of the project, by paths in a frozen copy.
type Mounted struct {
	Files   []tree.Found
	Folders []string
	// Alone are those of Files that are mounts themselves. No other file can take the place of one in a container.
	Alone []string
}

// FindMounted lists the mounted files as they are now.
func (p *Project) FindMounted() (mounted Mounted, err error) {
	elsewhere := append([]string{ResultsDir}, p.outputs...)
	for _, used := range p.source.usedByService() {
		for _, bind := range used.binds {
			info, err := os.Stat(p.local(bind))
			_, isData := p.tree.InData(bind)
			isElsewhere := isData || slices.ContainsFunc(elsewhere, func(folder string) bool { return tree.Within(bind, folder) })
			if errors.Is(err, fs.ErrNotExist) || isElsewhere {
				continue
			}
			if err == nil && !info.IsDir() {
				mounted.Alone = append(mounted.Alone, path.Join(p.prefix, bind))
			} else {
				mounted.Folders = append(mounted.Folders, path.Join(p.prefix, bind))
			}
			found, err := p.tree.Find(bind)
			if err != nil {
				return Mounted{}, err
			}
			for _, file := range found {
				if !p.isSecret(transfer.NewFile(file.Name, 0, nil)) {
					file.Name = path.Join(p.prefix, file.Name)
					mounted.Files = append(mounted.Files, file)
				}
			}
		}
	}
	return mounted, nil
}
