package tree

import (
	"maps"
	"slices"

	"github.com/fleet/fleet/remote"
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
func (t *Tree) List(files []remote.File) Listing {
	sizes := map[string]int64{}
	for _, file := range files {
		if !file.Mode.IsDir() {
			sizes[file.Path] = file.Size
		}
	}
	var listing Listing
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		listing.Files = append(listing.Files, ListedFile{name, sizes[name]})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(t.leftOut)) {
		if _, sent := sizes[name]; !sent {
			listing.LeftOut = append(listing.LeftOut, LeftOut{name, t.leftOut[name]})
		}
	}
	return listing
}
