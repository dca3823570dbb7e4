package workspace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fleet/fleet/internal/job"
)

// A sentList is the file in the user's cache that has the list of what a host was last sent of a project.
// It is only a guess: a host goes by it only if its digest is that of the latest version there. The zero value keeps none.
type sentList string

func sentListOf(host, key string) sentList {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return sentList(filepath.Join(cache, "fleet", "sent", "v1", filepath.FromSlash(key), fmt.Sprintf("%.8x", sha256.Sum256([]byte(host)))))
}

func (s sentList) load() fileList {
	text, _ := os.ReadFile(string(s)) // then all is uploaded
	return fileList(text)
}

// save gives the hosts that were sent the same version one file between them.
func (s sentList) save(list fileList) error {
	if s == "" {
		return nil
	}
	dir := filepath.Dir(string(s))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	newest := sentList(filepath.Join(dir, "newest"))
	draft := filepath.Join(dir, "."+job.NewID())
	defer os.Remove(draft)
	if newest.load() != list || os.Link(string(newest), draft) != nil {
		if err := os.WriteFile(draft, []byte(list), 0o600); err != nil {
			return err
		}
		_ = os.Remove(string(newest))
		_ = os.Link(draft, string(newest)) // it only saves room
	}
	return os.Rename(draft, string(s))
}
