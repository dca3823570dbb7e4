package dpdispatcher

import (
	"path"
	"slices"
	"strings"
)

// Returns knows which files the tasks of a submission bring back.
type Returns struct {
	plain map[string]int      // how many tasks name each path
	wild  map[string][]string // the other patterns, by the folder above their first wildcard
	dirs  map[string]int      // how many tasks work in each folder
	below map[string]int      // how many tasks work in or below each folder, or name a path there
}

// Returns indexes all backward files, the common ones too.
func (s *Submission) Returns() Returns {
	r := Returns{map[string]int{}, map[string][]string{}, map[string]int{}, map[string]int{}}
	for _, t := range append([]Task{{Backward: s.Backward}}, s.Tasks...) {
		var touched []string
		if t.Dir != "" {
			r.dirs[t.Dir]++
			touched = upward(t.Dir)
		}
		for _, pattern := range slices.Compact(slices.Sorted(slices.Values(t.Backward))) {
			fixed := fixedPart(pattern)
			touched = append(touched, upward(fixed)...)
			if fixed == pattern {
				r.plain[pattern]++
			} else if !slices.Contains(r.wild[fixed], pattern) {
				r.wild[fixed] = append(r.wild[fixed], pattern)
			}
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(touched))) {
			r.below[name]++
		}
	}
	return r
}

// upward returns name and the folders above it, to ".".
func upward(name string) []string {
	names := []string{name}
	for name != "." {
		name = path.Dir(name)
		names = append(names, name)
	}
	return names
}

// fixedPart returns the path that a pattern begins with.
func fixedPart(pattern string) string {
	if i := strings.IndexAny(pattern, "*?["); i >= 0 {
		return path.Dir(pattern[:i] + "x")
	}
	return pattern
}

// Has reports whether a result may replace that file.
func (r Returns) Has(name string) bool {
	return slices.ContainsFunc(upward(name), func(above string) bool {
		return r.plain[above] > 0 || slices.ContainsFunc(r.wild[above], func(pattern string) bool { return Covers(pattern, name) })
	})
}

// Contested returns the backward files of t that another task may still be writing when t ends.
func (r Returns) Contested(t Task) []string {
	return slices.DeleteFunc(slices.Clone(t.Backward), func(pattern string) bool {
		fixed := fixedPart(pattern)
		isInOwnFolder := slices.Contains(upward(fixed), t.Dir) && r.dirs[t.Dir] == 1
		return r.below[fixed] == 1 && (fixed == pattern || isInOwnFolder)
	})
}
