package tree

import (
	"maps"
	"slices"

	"github.com/fleet/fleet/internal/transfer"
)

// A Listing tells what an upload takes, and what it leaves here without being told to. Both are sorted by path.
type Listing struct {
	Files   []ListedFile
	LeftOut []LeftOut
}

// A ListedFile is a file or link that is uploaded.
type ListedFile struct {
	Path  string
	Bytes int64
}

// A LeftOut is a private file or folder that was not named.
type LeftOut struct {
	Path   string
	Reason Reason
}

// List describes an upload of files, which were selected from t.
func (t *Tree) List(files []transfer.File) Listing {
	var listing Listing
	for _, file := range files {
		if !file.Mode.IsDir() {
			listing.Files = append(listing.Files, ListedFile{file.Path, file.Size})
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, reason := range t.leftOut {
		listing.LeftOut = append(listing.LeftOut, LeftOut{name, reason})
	}
	return listing.With(Listing{})
}

// With returns the listing of both uploads together.
func (l Listing) With(other Listing) Listing {
	sizes, reasons := map[string]int64{}, map[string]Reason{}
	for _, file := range slices.Concat(l.Files, other.Files) {
		sizes[file.Path] = file.Bytes
	}
	for _, left := range slices.Concat(l.LeftOut, other.LeftOut) {
		reasons[left.Path] = left.Reason
	}
	var both Listing
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		both.Files = append(both.Files, ListedFile{name, sizes[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(reasons)) {
		if _, sent := sizes[name]; !sent {
			both.LeftOut = append(both.LeftOut, LeftOut{name, reasons[name]})
		}
	}
	return both
}
