package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/atomicfile"
)

// A topNote says that a project's results were fetched to a folder outside it. It is only
// a hint where to look, so it lies in the user's cache.
type topNote struct {
	Version int    `json:"version"`
	Dir     string `json:"dir"`
}

func notesDir(projectRoot string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "fleet", "fetched-to", nameFor(projectRoot)), err
}

func nameFor(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:8])
}

// NoteTop remembers that the results of the project in projectRoot were fetched to top.
func NoteTop(projectRoot, top string) error {
	dir, err := notesDir(projectRoot)
	if err != nil {
		return err
	}
	top, err = filepath.Abs(top)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, nameFor(top)+".json"), 0o666, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(topNote{indexVersion, top})
	})
}

// NotedTops returns what NoteTop was told, as far as that can still be read.
func NotedTops(projectRoot string) (tops []string) {
	dir, err := notesDir(projectRoot)
	if err != nil {
		return nil
	}
	notes, _ := os.ReadDir(dir)
	for _, entry := range notes {
		var note topNote
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if json.Unmarshal(text, &note) == nil && note.Version == indexVersion {
			tops = append(tops, note.Dir)
		}
	}
	return tops
}
