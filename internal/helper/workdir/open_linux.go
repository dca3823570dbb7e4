package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// OpenTo gives the user of a container the owner's rights below a path; the folders above keep other logins out.
// For the user "" and for the login itself only the folders are opened, since programs refuse some files that others may touch.
func OpenTo(path, user string) error {
	opensFiles := user != "" && user != strconv.Itoa(os.Getuid())
	return filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Chmod(name, 0o777)
		case !opensFiles || !entry.Type().IsRegular():
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink > 1 {
			return nil // it is the store's file too
		}
		owner := info.Mode().Perm() >> 6
		return os.Chmod(name, owner<<6|owner<<3|owner)
	})
}
