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

// FindMounted lists the project's files that the service and its dependencies mount, as they are now, by their paths in a frozen copy.
func (p *Project) FindMounted() (mounted []tree.Found, err error) {
	for _, used := range p.source.usedByService() {
		for _, bind := range used.binds {
			_, err := os.Stat(p.local(bind))
			isLasting := slices.ContainsFunc(p.outputs, func(output string) bool { return tree.Within(bind, output) })
			if errors.Is(err, fs.ErrNotExist) || isLasting || tree.Within(bind, ResultsDir) {
				continue
			}
			found, err := p.tree.Find(bind)
			if err != nil {
				return nil, err
			}
			for _, file := range found {
				if !p.isSecret(transfer.NewFile(file.Name, 0, nil)) {
					file.Name = path.Join(p.prefix, file.Name)
					mounted = append(mounted, file)
				}
			}
		}
	}
	return mounted, nil
}
