package compose

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/internal/workspace"
)

const scriptsTarget = "/scripts"

// A mount is an entry of a rendered service's volumes, in the short or long form.
type mount struct{ node }

func (m mount) field(long string, short int) string {
	if m.is(yaml.MappingNode) {
		return m.get(long).text()
	}
	parts := strings.Split(m.text(), ":")
	if len(parts) == 1 {
		parts = []string{"", parts[0]} // an anonymous volume
	}
	return append(parts, "")[short]
}

func (m mount) source() string { return m.field("source", 0) }
func (m mount) target() string { return path.Clean(m.field("target", 1)) }

func (m mount) readOnly() bool {
	mode := m.field("read_only", 2)
	return mode == "true" || slices.Contains(strings.Split(mode, ","), "ro")
}

func (m mount) setSource(source string) {
	if m.is(yaml.MappingNode) {
		m.set("source", literal(source))
		return
	}
	_, rest, _ := strings.Cut(m.text(), ":")
	*m.Node = *literal(source + ":" + rest).Node
}

func newBind(source, target string) node {
	bind := mapping()
	bind.set("type", literal("bind"))
	bind.set("source", literal(source))
	bind.set("target", literal(target))
	return bind
}

func hasMountAt(service node, target string) bool {
	return slices.ContainsFunc(service.get("volumes").oneOrMany(), func(n node) bool { return mount{n}.target() == target })
}

// placeMounts points each relative bind at a frozen copy or a lasting folder,
// and returns what those need.
func (d *Deployment) placeMounts() (workspace.Frozen, error) {
	p := d.project
	if p.script != "" {
		d.target().extract("volumes", func(n node) bool { return mount{n}.target() == scriptsTarget })
		d.target().add("volumes", newBind(p.onHost(d.stage.SourceDir(), p.scriptsDir), scriptsTarget))
	}
	for name, volume := range d.document.get("volumes").pairs() {
		if _, inProject := p.fromHost(d.stage.SourceDir(), volume.get("driver_opts", "device").text()); inProject {
			return workspace.Frozen{}, hint.With(fmt.Errorf("the device of volume %s is a folder of the project", name),
				"mount the folder directly, as in ./data:/data")
		}
	}
	placer := mountPlacer{Deployment: d}
	for _, name := range d.running() {
		for _, volume := range d.service(name).get("volumes").oneOrMany() {
			if err := placer.place(d.service(name), mount{volume}); err != nil {
				return workspace.Frozen{}, err
			}
		}
	}
	// Docker cannot make a mount point within a read-only bind.
	for _, name := range d.lastingNames {
		if slices.ContainsFunc(placer.readOnlyNames, func(bind string) bool { return tree.Within(name, bind) }) {
			placer.frozen.ReadOnly = append(placer.frozen.ReadOnly, transfer.NewFolder(name))
		}
	}
	writable := map[string]bool{}
	for _, file := range placer.frozen.Writable {
		writable[file.Path] = true
	}
	return workspace.Frozen{
		ReadOnly: p.laidOut(slices.DeleteFunc(placer.frozen.ReadOnly, func(f transfer.File) bool { return writable[f.Path] })),
		Writable: p.laidOut(placer.frozen.Writable),
		Outputs:  placer.frozen.Outputs,
	}, nil
}

type mountPlacer struct {
	*Deployment
	frozen        workspace.Frozen
	readOnlyNames []string
}

func (mp *mountPlacer) place(service node, m mount) error {
	p := mp.project
	name, inProject := p.fromHost(mp.stage.SourceDir(), m.source())
	if !inProject {
		return mp.checkIsHostsOwn(m.source())
	}
	if slices.Contains(p.source.secretPaths, name) {
		return nil // the mount keeps the file alive when the stage has gone
	}
	dataName, _ := p.tree.InData(name)
	if hostPath, isData := mp.data.OnHost(dataName); isData {
		m.setSource(hostPath)
		return nil
	}
	if p.isLasting(name, m.readOnly()) {
		mp.lastingNames = append(mp.lastingNames, name)
		m.setSource(mp.lasting(name))
		return nil
	}

	files, err := mp.selectFiles(name, "")
	if err != nil {
		return err
	}
	if len(files) == 1 && p.isSecret(files[0]) {
		return hint.With(fmt.Errorf("%s is mounted, but no .env stays on a host", name), "name it under env_file too")
	}
	files = slices.DeleteFunc(files, p.isSecret)
	for _, output := range p.outputs {
		below, err := relative(name, output)
		if err != nil || !tree.Within(output, name) {
			continue
		}
		files = append(files, transfer.NewFolder(output))
		if target := path.Join(m.target(), below); !hasMountAt(service, target) {
			service.add("volumes", newBind(mp.lasting(output), target))
		}
	}
	files = mp.mountDataBelow(service, name, m.target(), files)
	if m.readOnly() {
		mp.readOnlyNames = append(mp.readOnlyNames, name)
		mp.frozen.ReadOnly = append(mp.frozen.ReadOnly, files...)
	} else {
		mp.frozen.Writable = append(mp.frozen.Writable, files...)
	}
	m.setSource(p.onHost(mp.stage.FrozenDir(), name))
	return nil
}

// isLasting reports whether the source of a bind is a folder that lasts on the host, and not a frozen copy.
func (p *Project) isLasting(name string, isReadOnly bool) bool {
	if kept := p.options.Kept; kept != nil {
		return slices.Contains(kept.Lasting, name)
	}
	info, err := os.Stat(p.local(name))
	isOutput := func(output string) bool { return tree.Within(name, output) }
	isInput := err == nil && (!info.IsDir() || isReadOnly) // a fetched checkpoint, say
	return errors.Is(err, fs.ErrNotExist) || isOutput(ResultsDir) && !isInput || slices.ContainsFunc(p.outputs, isOutput)
}

func (mp *mountPlacer) lasting(name string) string {
	dir := mp.stage.OutputDir(name)
	mp.frozen.Outputs = append(mp.frozen.Outputs, dir)
	return dir
}

// checkIsHostsOwn catches a relative path that climbs out of the project's copy
// in a way that only the host's variables tell.
func (d *Deployment) checkIsHostsOwn(hostPath string) error {
	if stages := path.Dir(d.stage.Dir()); strings.HasPrefix(hostPath+"/", stages+"/") || hostPath == path.Dir(stages) {
		return hint.With(errors.New("a relative path in the compose file leads out of the project in a way that fleet cannot follow"),
			"make it absolute, or write it without variables")
	}
	return nil
}

func (d *Deployment) selectFiles(name, dockerignore string) ([]transfer.File, error) {
	if d.project.options.Kept != nil {
		return nil, nil
	}
	if tree.Climb(name) > 0 {
		d.warn("%s lies outside the project, and is uploaded too", name)
	}
	return d.project.tree.Select(name, dockerignore)
}
