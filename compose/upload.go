package compose

import (
	"path"
	"slices"

	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// ReadNow reads the service's files at once, and not when the first host needs
// them, so that a deploy which waits runs the code as it was.
func (p *Project) ReadNow() {
	p.git()
	p.Files()
}

// Files lists what a host that has nothing of the project would be sent, as far as can be told without one.
func (p *Project) Files() tree.Listing {
	// What cannot be read is reported if a host turns out to need it.
	files := slices.DeleteFunc(slices.Clone(p.source.files), func(f transfer.File) bool { return isWrittenEnvFile(f.Path) })
	if p.script != "" {
		scripts, _ := p.tree.Select(p.scriptsDir, "")
		files = append(files, scripts...)
	}
	for _, used := range p.source.usedByService() {
		for _, context := range used.contexts {
			selected, _ := p.tree.SelectContext(context.dir, p.dockerignore(context), context.dockerfile)
			files = append(files, selected...)
		}
		for _, bind := range used.binds {
			if !p.isInOutputs(bind) {
				selected, _ := p.tree.Select(bind, "")
				files = append(files, selected...)
			}
		}
	}
	return p.tree.List(files)
}

// dockerignore returns the ignore file that Docker would read for a context. It need not be there.
func (p *Project) dockerignore(context buildContext) string {
	if own := context.dockerfile + ".dockerignore"; context.dockerfile != "" && firstFile(p.options.Root, []string{own}) != "" {
		return own
	}
	return path.Join(context.dir, ".dockerignore")
}

// usedByService returns what the service uses, and each that it depends on.
func (s *source) usedByService() []*uses {
	var all []*uses
	names := []string{s.project.options.Service}
	for i := 0; i < len(names); i++ {
		used := s.uses[names[i]]
		if used == nil {
			continue
		}
		all = append(all, used)
		for _, name := range used.services {
			if !slices.Contains(names, name) && !s.project.options.NoDeps {
				names = append(names, name)
			}
		}
	}
	return all
}
