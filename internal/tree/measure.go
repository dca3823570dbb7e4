package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/transfer"
)

// A part is the bytes in or below one entry of the project's root.
type part struct {
	name  string
	bytes int64
}

var errTooLarge = errors.New("the project is too large")

// SelectAll is Select for the whole project. If that has more than limit bytes, the error names
// the largest parts, and has next as its hint.
func (t *Tree) SelectAll(limit int64, next string) ([]transfer.File, error) {
	files, err := t.walk(selection{name: ".", limit: limit})
	if errors.Is(err, errTooLarge) {
		return nil, hint.Usage(t.explainSize(limit), "%s", next)
	}
	if err != nil {
		return nil, hint.Usage(err, "%s", hint.Of(err))
	}
	return files, nil
}

func (t *Tree) explainSize(limit int64) error {
	total, parts, err := t.measure()
	if err != nil {
		return fmt.Errorf("the project is larger than %.0f MB, where an upload stops", float64(limit)/1e6)
	}
	var largest []string
	for _, p := range parts[:min(len(parts), 5)] {
		largest = append(largest, fmt.Sprintf("%9.1f MB  %s", float64(p.bytes)/1e6, p.name))
	}
	return fmt.Errorf("the project is %.1f MB, and an upload stops at %.0f MB; the largest parts are:\n%s",
		float64(total)/1e6, float64(limit)/1e6, strings.Join(largest, "\n"))
}

// measure returns the size of all that Select(".") would return, and its parts,
// the largest first. It reads no file.
func (t *Tree) measure() (total int64, parts []part, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sizes := map[string]int64{}
	w, err := t.newWalker(selection{name: "."})
	if err != nil {
		return 0, nil, err
	}
	w.visit = func(_, name string, info fs.FileInfo) error {
		if info.Mode().IsRegular() {
			top, _, _ := strings.Cut(name, "/")
			sizes[top] += info.Size()
			total += info.Size()
		}
		return nil
	}
	err = w.add(w.top, nil, false)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		parts = append(parts, part{name, sizes[name]})
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(b.bytes, a.bytes) })
	return total, parts, err
}
