package ship

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
)

// writable matches the entries that saved can put in a tar.
var writable = regexp.MustCompile(`[\w./]*\w(>[\w./]+|=\S*)`)

// Any part of an archive that was taken is a tar.gz of the length that was told.
func FuzzArchive(f *testing.F) {
	f.Add(`a/layer.tar=one b/layer.tar>../a/layer.tar manifest.json=[{"Layers":["a/layer.tar","b/layer.tar"]}]`, 1)
	f.Fuzz(func(t *testing.T, entries string, lowest int) {
		files := writable.FindAllString(entries, -1)
		var a archive
		defer a.data.Close()
		if a.read(saved(t, files...)) != nil {
			return
		}
		stream := a.without(lowest)
		size := stream.size
		unpacked, err := gzip.NewReader(watchedReader{stream, func(n int) { size -= int64(n) }})
		if err != nil {
			t.Fatal(err)
		}
		count := -1
		for part := tar.NewReader(unpacked); err == nil; count++ {
			_, err = part.Next()
		}
		if _, rest := io.Copy(io.Discard, unpacked); !errors.Is(err, io.EOF) || rest != nil || size != 0 || lowest <= 0 && count != len(files) {
			t.Fatalf("%d of %d files, %d bytes amiss: %v, %v", count, len(files), size, err, rest)
		}
	})
}

func TestALongNameIsRefused(t *testing.T) {
	err := new(archive).read(saved(t, strings.Repeat("n", maxNameLength+1)+"=x"))
	if err == nil || !strings.Contains(err.Error(), "file name") {
		t.Errorf("got %v", err)
	}
}
