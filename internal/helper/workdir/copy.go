package workdir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// workers hide the round trips of a network file system.
const workers = 8

// Copy copies a folder with its modes, times and links. The folder to may exist, but none of the files in it.
// Where the file system can, the copies share their blocks with the originals.
func Copy(from, to string) error { return replicate(from, to, CopyFile) }

// Link is Copy with hard links, for files that nobody will change. It copies a file that cannot be linked.
func Link(from, to string) error {
	return replicate(from, to, func(from, to string) error {
		if os.Link(from, to) == nil {
			return nil
		}
		return CopyFile(from, to)
	})
}

func replicate(from, to string, placeFile func(from, to string) error) error {
	var files []string
	err := walk(from, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return makeFolder(entry, filepath.Join(to, name))
		case entry.Type() == fs.ModeSymlink:
			return CopyLink(filepath.Join(from, name), filepath.Join(to, name))
		case entry.Type().IsRegular():
			files = append(files, name)
		}
		return nil
	})
	if err != nil {
		return err
	}

	var group sync.WaitGroup
	failures := make([]error, workers)
	for worker := range min(workers, len(files)) {
		group.Go(func() {
			for i := worker; i < len(files) && failures[worker] == nil; i += workers {
				failures[worker] = placeFile(filepath.Join(from, files[i]), filepath.Join(to, files[i]))
			}
		})
	}
	group.Wait()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

func makeFolder(like fs.DirEntry, name string) error {
	info, err := like.Info()
	if err != nil {
		return err
	}
	if existing, err := os.Lstat(name); err == nil && !existing.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: name, Err: fs.ErrExist} // a link would lead the files elsewhere
	}
	if err := os.MkdirAll(name, 0o700); err != nil {
		return err
	}
	return os.Chmod(name, info.Mode().Perm()|0o700)
}

// CopyLink makes a new link that leads where from does.
func CopyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

// CopyFile makes a new file like from, with its mode and time.
func CopyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	// Never into a file that exists, which may be a hard link to the original.
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err == nil {
		err = target.Chmod(info.Mode().Perm())
	}
	if err := errors.Join(err, target.Close()); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}
