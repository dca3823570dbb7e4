package ship

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/gzip"

	"github.com/fleet/fleet/internal/spill"
)

const (
	manifestName    = "manifest.json"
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
		if _, err := io.Copy(packed, content); err != nil {
			return err
		}
		if err := endEntry(name, packed.Flush); err != nil {
			return err
		}
	}
	return fmt.Errorf("it has more than %d files", maxEntries)
}

func (a *archive) findLayers(manifest []byte, links map[string]string) error {
	var images []struct{ Layers []string }
	if err := json.Unmarshal(manifest, &images); err != nil || len(images) != 1 {
		return fmt.Errorf("it has no %s that lists one image", manifestName)
	}
	for _, name := range images[0].Layers {
		a.layers = append(a.layers, cmp.Or(links[path.Clean(name)], path.Clean(name)))
	}
	return nil
}

// without returns the archive less its lowest layers, and how long that is.
func (a *archive) without(lowest int) (io.Reader, int64) {
	omitted := map[string]bool{}
	for i, name := range a.layers {
		omitted[name] = i < lowest // a later use of the same file keeps it
	}
	var (
		parts []io.Reader
		size  int64
	)
	for _, e := range a.entries {
		if !omitted[e.name] {
			parts = append(parts, io.NewSectionReader(&a.data, e.offset, e.size))
			size += e.size
		}
	}
	return io.MultiReader(parts...), size
}
