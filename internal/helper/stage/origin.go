//go:build linux

package stage

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// maxOrigins bounds the notes, since each fresh clone of a project adds one.
const maxOrigins = 20

// IsOfOtherOrigins reports whether the project has come from folders of a client, but not from the one with that id.
func IsOfOtherOrigins(projectDir, id string) bool {
	ids := origins(projectDir)
	return len(ids) > 0 && !slices.Contains(ids, id)
}

func origins(projectDir string) (ids []string) {
	entries, _ := os.ReadDir(path.Join(projectDir, "origins")) // there may be none yet
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}

// NoteOrigin records which folder the project has come from. movedFrom is the id that this folder had before, or "".
func (s *Stage) NoteOrigin(id, record, movedFrom string) error {
	dir := path.Join(s.ProjectDir, "origins")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft := path.Join(s.Dir, "origin")
	if err := os.WriteFile(draft, []byte(record+"\n"), 0o600); err != nil {
		return err
	}
	if err := os.Rename(draft, path.Join(dir, id)); err != nil {
		return err
	}
	if movedFrom != "" {
		if err := os.Remove(path.Join(dir, movedFrom)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	ids := origins(s.ProjectDir)
	noted := map[string]time.Time{}
	for _, id := range ids {
		if info, err := os.Stat(path.Join(dir, id)); err == nil {
			noted[id] = info.ModTime()
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return noted[b].Compare(noted[a]) })
	for _, oldest := range ids[min(len(ids), maxOrigins):] {
		_ = os.Remove(path.Join(dir, oldest)) // another launch may have
	}
	return nil
}
