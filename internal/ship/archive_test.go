package ship

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
)

// saved returns a tar of NAME=CONTENT files and NAME>TARGET links.
func saved(t *testing.T, entries ...string) *bytes.Buffer {
	t.Helper()
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		header := &tar.Header{Name: name, Size: int64(len(content))}
		if link, target, isLink := strings.Cut(name, ">"); isLink {
			header = &tar.Header{Name: link, Linkname: target, Typeflag: tar.TypeSymlink}
		}
		err := w.WriteHeader(header)
		if _, failed := io.WriteString(w, content); errors.Join(err, failed) != nil {
			t.Fatal(err, failed)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return &buffer
}

func TestAPartIsTheArchiveLessItsLowestLayers(t *testing.T) {
	const (
		old = `manifest.json=[{"Layers":["a/layer.tar","b/layer.tar","c/layer.tar"]}]`
		oci = `manifest.json=[{"Layers":["blobs/sha256/1","blobs/sha256/2","blobs/sha256/1"]}]`
	)
	for name, c := range map[string]struct{ whole, part []string }{
		"a layer that a later one links to stays": {
			[]string{"a/layer.tar=one", "b/layer.tar=two", "c/layer.tar>../a/layer.tar", old},
			[]string{"a/layer.tar=one", "c/layer.tar>../a/layer.tar", old},
		},
		"a blob that is used again stays": {
			[]string{"blobs/sha256/1=one", "blobs/sha256/2=two", "blobs/sha256/3={}", "index.json={}", oci, "oci-layout={}"},
			[]string{"blobs/sha256/1=one", "blobs/sha256/3={}", "index.json={}", oci, "oci-layout={}"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var a archive
			defer a.data.Close()
			if err := a.read(saved(t, c.whole...)); err != nil {
				t.Fatal(err)
			}
			for lowest, want := range map[int][]string{0: c.whole, 2: c.part} {
				unpacked, err := gzip.NewReader(a.without(lowest))
				if err != nil {
					t.Fatal(err)
				}
				if got, err := io.ReadAll(unpacked); err != nil || !bytes.Equal(got, saved(t, want...).Bytes()) {
					t.Errorf("without %d layers it is not a tar of %v (%v)", lowest, want, err)
				}
			}
		})
	}
}

func TestAnArchiveWithoutOneImageIsRefused(t *testing.T) {
	for _, entry := range []string{"index.json={}", "manifest.json=[]", "manifest.json=[{},{}]"} {
		if err := new(archive).read(saved(t, entry)); err == nil {
			t.Errorf("%s is taken", entry)
		}
	}
}
