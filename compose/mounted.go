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

// FindMounted lists the project's folders that the service and its dependencies mount, and their files as they are now,
// by their paths in a frozen copy. A file that is mounted by itself is left out, since no other can take its place in the container.
func (p *Project) FindMounted() (mounted []tree.Found, folders []string, err error) {
	elsewhere := append([]string{ResultsDir}, p.outputs...)
	for _, used := range p.source.usedByService() {
		for _, bind := range used.binds {
			info, err := os.Stat(p.local(bind))
			_, isData := p.tree.InData(bind)
			isElsewhere := isData || slices.ContainsFunc(elsewhere, func(folder string) bool { return tree.Within(bind, folder) })
			if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() || isElsewhere {
				continue
			}
			found, err := p.tree.Find(bind)
			if err != nil {
				return nil, nil, err
			}
			folders = append(folders, path.Join(p.prefix, bind))
			for _, file := range found {
				if !p.isSecret(transfer.NewFile(file.Name, 0, nil)) {
					file.Name = path.Join(p.prefix, file.Name)
					mounted = append(mounted, file)
				}
			}
		}
	}
	return mounted, folders, nil
}
