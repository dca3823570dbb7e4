package tree

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
)

// A Share is the bytes in or below one entry of the project's root.
type Share struct {
	Name  string
	Bytes int64
}

// Measure returns the size of all that Select(".") would return, and its shares,
// the largest first. It reads no file.
func (t *Tree) Measure() (total int64, shares []Share, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sizes := map[string]int64{}
	w := walker{Tree: t, top: t.root, dockerignored: new(patternmatcher.PatternMatcher)}
	w.visit = func(_, name string, info fs.FileInfo) error {
		if top, _, _ := strings.Cut(name, "/"); info.Mode().IsRegular() {
			sizes[top] += info.Size()
			total += info.Size()
		}
		return nil
	}
	err = w.add(w.top, nil)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		shares = append(shares, Share{name, sizes[name]})
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return total, shares, err
}
