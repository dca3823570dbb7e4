package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/internal/workspace"
)

// An image is one that a service builds. Its tag is a digest of all that goes
// into it, so an image that the host has under that name needs no build.
type image struct {
	service    string
	name       string
	files      []transfer.File
	dockerfile dockerfile
	volatile   bool // part of it comes from where no digest can see
}

// baseServices returns the services whose images a service's build reads.
func baseServices(service node) []string {
	var names []string
	for _, context := range service.get("build", "additional_contexts").pairs() {
		if name, ok := strings.CutPrefix(context.text(), "service:"); ok {
			names = append(names, name)
		}
	}
	return names
}

// imageSources returns the other services that must be built for a service to have its image.
func (d *Deployment) imageSources(service node) []string {
	if service.get("build").exists() {
		return baseServices(service)
	}
	for name, other := range d.document.get("services").pairs() {
		if other.get("build").exists() && other.get("image").text() == service.get("image").text() {
			return []string{name}
		}
	}
	return nil
}

// planImage points the service's build at the stage's build folder, and names its image.
func (d *Deployment) planImage(service string) (*image, error) {
	p := d.project
	definition := d.service(service)
	if context := definition.get("build"); context.raw() != "" {
		definition.set("build", mapping())
		definition.get("build").set("context", context)
	}
	build := definition.get("build")
	build.remove("tags")
	build.table("labels").set(workspace.ImageLabel, literal(d.stage.Key))
	img := &image{service: service, dockerfile: dockerfile(build.get("dockerfile_inline").text())}

	if context, ok := p.fromHost(d.stage.SourceDir(), build.get("context").text()); !ok {
		img.volatile = true
	} else if err := d.addContext(img, build, context); err != nil {
		return nil, err
	}
	for key, value := range build.get("additional_contexts").pairs() {
		name, ok := p.fromHost(d.stage.SourceDir(), value.text())
		if !ok {
			img.volatile = img.volatile || !strings.HasPrefix(value.text(), "docker-image://")
			continue
		}
		files, err := d.selectFiles(name, path.Join(name, ".dockerignore"))
		if err != nil {
			return nil, err
		}
		img.files = append(files, img.files...)
		build.table("additional_contexts").set(key, literal(p.onHost(d.stage.BuildDir(), name)))
	}

	recipe, err := build.encode()
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	fmt.Fprintln(sum, strings.ReplaceAll(recipe, path.Base(d.stage.Dir()), ""), definition.get("platform").text())
	for _, file := range img.files {
		fmt.Fprintf(sum, "%q %s\n", file.Path, file.Digest())
	}
	img.name = fmt.Sprintf("localhost/fleet/%s/%s:%s", d.stage.Key, job.Slug(service), hex.EncodeToString(sum.Sum(nil)[:8]))
	return img, nil
}

func (d *Deployment) addContext(img *image, build node, context string) error {
	p := d.project
	if info, err := os.Stat(p.local(context)); err != nil || !info.IsDir() {
		return hint.With(fmt.Errorf("the build context of %s, %s, is not a folder", img.service, p.local(context)),
			"correct 'build' in the compose file")
	}
	build.set("context", literal(p.onHost(d.stage.BuildDir(), context)))
	file := cmp.Or(build.get("dockerfile").text(), "Dockerfile")
	if !path.IsAbs(file) {
		file = path.Join(p.onHost(d.stage.SourceDir(), context), file)
	}
	name, isOurs := p.fromHost(d.stage.SourceDir(), file)
	isOurs = isOurs && img.dockerfile == ""
	img.volatile = !isOurs && img.dockerfile == ""

	// The ignore file goes along, so that Docker sees what fleet saw.
	dockerignore := p.dockerignore(buildContext{context, name})
	var err error
	img.files, err = p.tree.SelectContext(context, dockerignore, name)
	if err != nil {
		return err
	}
	if tree.Climb(context) > 0 {
		d.warn("%s lies outside the project, and is uploaded too", context)
	}
	if text, err := textfile.Read(p.local(dockerignore)); err == nil {
		img.files = append(img.files, transfer.NewFile(dockerignore, 0o644, []byte(text)))
	}
	if !isOurs {
		return nil
	}

	text, err := textfile.Read(p.local(name))
	if errors.Is(err, fs.ErrNotExist) {
		return hint.With(fmt.Errorf("there is no %s to build %s from", name, img.service), "create it, or correct 'build' in the compose file")
	} else if err != nil {
		return err
	}
	img.dockerfile = dockerfile(text)
	img.files = append(img.files, transfer.NewFile(name, 0o644, []byte(img.dockerfile.labelled(d.stage.Key))))
	below, err := relative(context, name)
	if err != nil || strings.HasPrefix(below, "../") {
		below = p.onHost(d.stage.BuildDir(), name)
	}
	build.set("dockerfile", literal(below))
	return nil
}

func relative(from, to string) (string, error) {
	below, err := filepath.Rel(filepath.FromSlash(from), filepath.FromSlash(to))
	return filepath.ToSlash(below), err
}
