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

// A destination records that a project's results were fetched to a folder outside it. It is only
// a hint where to look, so it lies in the user's cache.
type destination struct {
	Version int    `json:"version"`
	Dir     string `json:"dir"`
}

func destinationsDir(projectRoot string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "fleet", "fetched-to", nameFor(projectRoot)), err
}

func nameFor(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:8])
}

// RecordDestination remembers that the results of the project in projectRoot were fetched to resultsDir.
func RecordDestination(projectRoot, resultsDir string) error {
	dir, err := destinationsDir(projectRoot)
	if err != nil {
		return err
	}
	resultsDir, err = filepath.Abs(resultsDir)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, nameFor(resultsDir)+".json"), 0o666, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(destination{indexVersion, resultsDir})
	})
}

// Destinations returns the recorded folders, as far as their records can still be read.
func Destinations(projectRoot string) (dirs []string) {
	dir, err := destinationsDir(projectRoot)
	if err != nil {
		return nil
	}
	notes, _ := os.ReadDir(dir)
	for _, entry := range notes {
		var note destination
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if json.Unmarshal(text, &note) == nil && note.Version == indexVersion {
			dirs = append(dirs, note.Dir)
		}
	}
	return dirs
}
