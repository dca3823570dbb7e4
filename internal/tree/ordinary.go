package tree

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
)

// IsOrdinary reports whether an upload would take name without being told to. The file need not exist.
func (t *Tree) IsOrdinary(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isIgnored, _ := t.ignored.MatchesOrParentMatches(filepath.FromSlash(name)); isIgnored { // Open checked the patterns
		return false
	}
	if isEnvFile(path.Base(name)) {
		return false
	}
	for _, excluded := range t.excluded {
		if Within(name, excluded) {
			return false
		}
	}
	for ; name != "." && name != "/"; name = path.Dir(name) {
		local := t.Local(name)
		if t.private[name] != "" || whyPrivateByName(local) != "" {
			return false
		}
		if info, err := os.Lstat(local); err == nil && cmp.Or(whyPrivate(local, info), t.whyCopyIsPrivate(local, info)) != "" {
			return false
		}
	}
	return true
}

// Excluded returns the paths that Open was told to leave out.
func (t *Tree) Excluded() []string { return t.excluded }
