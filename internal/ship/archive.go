package ship

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/gzip"

	"github.com/fleet/fleet/internal/docker"
	"github.com/fleet/fleet/internal/spill"
)

const (
	manifestName    = "manifest.json"
	indexName       = "index.json"
	layoutName      = "oci-layout"
	maxManifestSize = 4 << 20
	maxEntries      = 100_000
	maxNameLength   = 1024
)

// An archive is the output of docker save, with each file of it compressed by
// itself. Any choice of them, one after the other, is again a tar.gz.
type archive struct {
	data    spill.Buffer
	entries []entry  // the last is the tar's end, and has no name
	layers  []string // the entry that holds each layer, from the lowest up
	config  string
	blobs   map[string]blob // what each entry is to the containerd store, were it a layer
}

type entry struct {
	name         string
	offset, size int64
}

// read takes in a saved image. Both layouts, Docker's old one and OCI's, have a manifest.json.
func (a *archive) read(saved io.Reader) error {
	var (
		out      = bufio.NewWriterSize(&a.data, 1<<20)
		packer   = gzip.NewWriter(out)
		packed   = tar.NewWriter(packer)
		source   = tar.NewReader(saved)
		links    = map[string]string{}
		manifest bytes.Buffer
		began    int64
	)
	a.blobs = map[string]blob{}
	// endEntry takes the tar's Flush, or at its end its Close.
	endEntry := func(name string, flushTar func() error) error {
		if err := flushTar(); err != nil {
			return err
		}
		if err := packer.Close(); err != nil {
			return err
		}
		if err := out.Flush(); err != nil {
			return err
		}
		a.entries = append(a.entries, entry{name, began, a.data.Size() - began})
		began = a.data.Size()
		packer.Reset(out)
		return nil
	}
	for len(a.entries) < maxEntries {
		header, err := source.Next()
		if errors.Is(err, io.EOF) {
			if err := endEntry("", packed.Close); err != nil {
				return err
			}
			return a.findLayers(manifest.Bytes(), links)
		} else if err != nil {
			return err
		}
		if max(len(header.Name), len(header.Linkname)) > maxNameLength {
			return fmt.Errorf("it has a file name of more than %d bytes", maxNameLength)
		}
		name, content := path.Clean(header.Name), io.Reader(source)
		if name == manifestName && header.Size <= maxManifestSize {
			manifest.Reset()
			content = io.TeeReader(source, &manifest)
		}
		if header.Typeflag == tar.TypeSymlink { // a layer that the image has twice
			links[name] = path.Join(path.Dir(name), header.Linkname)
		}
		if err := packed.WriteHeader(header); err != nil {
			return err
		}
		a.blobs[name], err = copyBlob(packed, content)
		if err != nil {
			return err
		}
		if err := endEntry(name, packed.Flush); err != nil {
			return err
		}
	}
	return fmt.Errorf("it has more than %d files", maxEntries)
}

func copyBlob(to io.Writer, content io.Reader) (blob, error) {
	buffered := bufio.NewReader(content)
	magic, _ := buffered.Peek(magicSize) // the copy meets any error again
	copied := blob{MediaType: layerType(magic)}
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, sum), buffered)
	copied.Digest = fmt.Sprintf("sha256:%x", sum.Sum(nil))
	copied.Size = size
	return copied, err
}

// A savedImage is what manifest.json says: the files of an image.
type savedImage struct {
	Config string
	Layers []string
}

func parseManifest(manifest []byte) (savedImage, error) {
	var images []savedImage
	if err := json.Unmarshal(manifest, &images); err != nil || len(images) != 1 {
		return savedImage{}, fmt.Errorf("it has no %s that lists one image", manifestName)
	}
	return images[0], nil
}

func (a *archive) findLayers(manifest []byte, links map[string]string) error {
	image, err := parseManifest(manifest)
	a.config = path.Clean(image.Config)
	for _, name := range image.Layers {
		a.layers = append(a.layers, cmp.Or(links[path.Clean(name)], path.Clean(name)))
	}
	return err
}

// isWhole reports whether the archive has every file that its manifest lists.
func (a *archive) isWhole() bool {
	for _, name := range append([]string{a.config}, a.layers...) {
		if _, found := a.blobs[name]; !found {
			return false
		}
	}
	return true
}

// A part is a tar.gz that is made of an archive.
type part struct {
	io.Reader
	size int64
}

// without returns the archive less its lowest layers, and with files added or put in the place of its own.
func (a *archive) without(lowest int, added ...file) part {
	omitted := map[string]bool{}
	for i, name := range a.layers {
		omitted[name] = i < lowest // a later use of the same file keeps it
	}
	for _, f := range added {
		omitted[f.name] = true
	}
	var (
		readers []io.Reader
		size    int64
	)
	if len(added) > 0 {
		packed := pack(added)
		readers, size = []io.Reader{packed}, int64(packed.Len())
	}
	for _, e := range a.entries {
		if !omitted[e.name] {
			readers = append(readers, io.NewSectionReader(&a.data, e.offset, e.size))
			size += e.size
		}
	}
	return part{io.MultiReader(readers...), size}
}

// pack returns files as the start of a tar.gz.
func pack(files []file) *bytes.Buffer {
	var buffer bytes.Buffer
	packer := gzip.NewWriter(&buffer)
	packed := tar.NewWriter(packer) // its writes go to memory, and do not fail
	for _, f := range files {
		_ = packed.WriteHeader(&tar.Header{Name: f.name, Mode: 0o644, Size: int64(len(f.content))})
		_, _ = packed.Write(f.content)
	}
	_ = packed.Flush()
	_ = packer.Close()
	return &buffer
}

// onBlobs returns the archive for a containerd store that has its lowest layers in these blobs. That store takes a manifest
// with blobs missing, and the image even runs, but cannot be saved, pushed or built on. So the manifest must name the host's own.
func (a *archive) onBlobs(name string, lowest []blob) part {
	var layers []blob
	_, ownWillDo := a.blobs[layoutName]
	for i, entry := range a.layers {
		layer := a.blobs[entry]
		if i < len(lowest) && lowest[i].Digest != layer.Digest {
			layer = lowest[i]
			ownWillDo = false
		}
		layers = append(layers, layer)
	}
	if ownWillDo { // and then the image keeps its id
		return a.without(len(lowest))
	}
	return a.without(len(lowest), ociFiles(docker.FullReference(name), a.blobs[a.config], layers)...)
}
