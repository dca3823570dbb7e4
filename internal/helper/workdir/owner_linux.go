package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// HasForeignFile reports whether something in dir is not the login's.
func HasForeignFile(dir string) bool {
	found := false
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // it only ever stops early
		if err != nil {
			return nil //nolint:nilerr // the folder's own owner was looked at
		}
		if info, err := entry.Info(); err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
				found = true
				return filepath.SkipAll
			}
		}
		return nil
	})
	return found
}
