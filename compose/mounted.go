package compose

import (
	"errors"
	"io/fs"
	"os"
	"path"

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
	for _, used := range p.source.usedByService() {
		for _, bind := range used.binds {
			info, err := os.Stat(p.local(bind))
			_, isData := p.tree.InData(bind)
			if errors.Is(err, fs.ErrNotExist) || isData || p.isInOutputs(bind) {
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
				if !p.isSecretPath(file.Name) {
					file.Name = path.Join(p.prefix, file.Name)
					mounted.Files = append(mounted.Files, file)
				}
			}
		}
	}
	return mounted, nil
}
