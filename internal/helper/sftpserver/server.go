//go:build linux

// Package sftpserver speaks version 3 of SFTP, as OpenSSH does, since a job's image seldom has an sftp-server.
package sftpserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	version       = 3
	maxRead       = maxPacket - 1024
	namesPerReply = 100
)

// OpenSSH's extensions.
const (
	posixRename = "posix-rename@openssh.com"
	hardLink    = "hardlink@openssh.com"
	fsync       = "fsync@openssh.com"
)

type server struct {
	files      map[string]*os.File // by handle; a nil file fails every call
	lastHandle int
}

// Serve answers requests, in their order, until in ends. Relative paths begin at the working folder.
func Serve(in io.Reader, out io.Writer) error {
	s := &server{files: map[string]*os.File{}}
	defer func() {
		for _, file := range s.files {
			file.Close()
		}
	}()
	buffered := bufio.NewReader(in)
	for {
		r, err := readRequest(buffered)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		kind := r.take(1)[0]
		id := r.uint32()
		if kind == typeInit {
			id = version // which stands in the id's place
		}
		act := s.parse(kind, r)
		if r.isCutShort {
			return errCutShort
		}
		if _, err := out.Write(act().packet(id)); err != nil {
			return err
		}
	}
}

// parse reads the rest of a request, and returns what carries it out.
func (s *server) parse(kind byte, r *request) func() reply {
	if kind == typeInit {
		return func() reply {
			return reply{typeVersion}.text(posixRename).text("1").text(hardLink).text("1").text(fsync).text("1")
		}
	}
	name := r.text() // a path, a handle or an extension
	switch kind {
	case typeOpen:
		flags := r.uint32()
		wanted := r.attributes()
		return func() reply { return s.open(name, openFlags(flags), wanted.modeOr(0o666)) }
	case typeOpendir:
		return func() reply { return s.open(name, os.O_RDONLY|syscall.O_DIRECTORY, 0) }
	case typeClose:
		return func() reply { return s.close(name) }
	case typeRead:
		offset := r.int64()
		size := r.uint32()
		return func() reply { return read(s.files[name], offset, size) }
	case typeWrite:
		offset := r.int64()
		data := r.bytes()
		return func() reply { return status(write(s.files[name], offset, data)) }
	case typeReaddir:
		return func() reply { return list(s.files[name]) }
	case typeStat:
		return func() reply { return attributesReply(os.Stat(name)) }
	case typeLstat:
		return func() reply { return attributesReply(os.Lstat(name)) }
	case typeFstat:
		return func() reply { return attributesReply(s.files[name].Stat()) }
	case typeSetstat:
		wanted := r.attributes()
		return func() reply { return status(setAttributes(name, wanted)) }
	case typeFsetstat:
		wanted := r.attributes()
		return func() reply { return status(setAttributesOfOpen(s.files[name], wanted)) }
	case typeRemove:
		return func() reply { return status(syscall.Unlink(name)) }
	case typeMkdir:
		wanted := r.attributes()
		return func() reply { return status(syscall.Mkdir(name, wanted.modeOr(0o777))) }
	case typeRmdir:
		return func() reply { return status(syscall.Rmdir(name)) }
	case typeRealpath:
		return func() reply { return nameReply(realPath(name)) }
	case typeReadlink:
		return func() reply { return nameReply(os.Readlink(name)) }
	case typeRename:
		newName := r.text()
		return func() reply { return status(renameToUnused(name, newName)) }
	case typeSymlink:
		link := r.text() // OpenSSH has the target first, against the draft, and all clients follow it
		return func() reply { return status(os.Symlink(name, link)) }
	case typeExtended:
		return s.parseExtension(name, r)
	}
	return unsupported
}

func (s *server) parseExtension(extension string, r *request) func() reply {
	switch extension {
	case posixRename:
		name := r.text()
		newName := r.text()
		return func() reply { return status(syscall.Rename(name, newName)) }
	case hardLink:
		name := r.text()
		link := r.text()
		return func() reply { return status(os.Link(name, link)) }
	case fsync:
		file := s.files[r.text()]
		return func() reply { return status(file.Sync()) }
	}
	return unsupported
}

func unsupported() reply { return status(errors.ErrUnsupported) }

func openFlags(wanted uint32) int {
	const reads, writes, appends, creates, truncates, excludes = 1, 2, 4, 8, 16, 32
	flags := os.O_RDONLY
	if wanted&writes != 0 {
		flags = os.O_WRONLY
	}
	if wanted&writes != 0 && wanted&reads != 0 {
		flags = os.O_RDWR
	}
	for bit, flag := range map[uint32]int{appends: os.O_APPEND, creates: os.O_CREATE, truncates: os.O_TRUNC, excludes: os.O_EXCL} {
		if wanted&bit != 0 {
			flags |= flag
		}
	}
	return flags
}

func (s *server) open(name string, flags int, mode uint32) reply {
	file, err := os.OpenFile(name, flags, fs.FileMode(mode).Perm())
	if err != nil {
		return status(err)
	}
	s.lastHandle++
	handle := strconv.Itoa(s.lastHandle)
	s.files[handle] = file
	return reply{typeHandle}.text(handle)
}

func (s *server) close(handle string) reply {
	defer delete(s.files, handle)
	return status(s.files[handle].Close())
}

func read(file *os.File, offset int64, size uint32) reply {
	data := make([]byte, min(size, maxRead))
	n, err := file.ReadAt(data, offset)
	if n == 0 && err != nil {
		return status(err)
	}
	return append(reply{typeData}.uint32(uint32(n)), data[:n]...)
}

// write does without WriteAt, which refuses a file that was opened to append.
func write(file *os.File, offset int64, data []byte) error {
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	_, err := file.Write(data)
	return err
}

func list(folder *os.File) reply {
	entries, err := folder.Readdir(namesPerReply)
	if len(entries) == 0 {
		return status(err)
	}
	names := reply{typeName}.uint32(uint32(len(entries)))
	for _, info := range entries {
		names = names.text(info.Name()).text(longName(info)).attributes(info)
	}
	return names
}

// longName returns a line as of ls -ln.
func longName(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	const kindByMode = "?pc?d?b?-?l?s???"
	kind := kindByMode[stat.Mode&syscall.S_IFMT>>12]
	return fmt.Sprintf("%c%s %4d %-8d %-8d %8d %s %s",
		kind, info.Mode().Perm().String()[1:], stat.Nlink, stat.Uid, stat.Gid, info.Size(), info.ModTime().Format("Jan _2 15:04"), info.Name())
}

func setAttributes(name string, wanted attributes) (err error) {
	if wanted.has(hasSize) {
		err = os.Truncate(name, wanted.size)
	}
	if err == nil && wanted.has(hasMode) {
		err = syscall.Chmod(name, wanted.mode)
	}
	if err == nil && wanted.has(hasTimes) {
		err = os.Chtimes(name, wanted.accessed, wanted.modified)
	}
	if err == nil && wanted.has(hasOwner) {
		err = os.Chown(name, int(wanted.uid), int(wanted.gid))
	}
	return err
}

func setAttributesOfOpen(file *os.File, wanted attributes) error {
	if file == nil {
		return fs.ErrInvalid
	}
	// A file that was made read-only takes a new size only through its descriptor.
	if wanted.has(hasSize) {
		if err := file.Truncate(wanted.size); err != nil {
			return err
		}
	}
	wanted.flags &^= hasSize
	return setAttributes("/proc/self/fd/"+strconv.Itoa(int(file.Fd())), wanted)
}

// renameToUnused is SFTP's own rename, which replaces nothing.
func renameToUnused(name, newName string) error {
	if _, err := os.Lstat(newName); err == nil {
		return fs.ErrExist
	}
	return syscall.Rename(name, newName)
}

// realPath allows for a last part that does not exist, since clients ask before they make a folder.
func realPath(name string) (string, error) {
	if !path.IsAbs(name) {
		folder, err := os.Getwd()
		if err != nil {
			return "", err
		}
		name = folder + "/" + name
	}
	resolved, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		folder, last := path.Split(path.Clean(name))
		resolved, err = filepath.EvalSymlinks(folder)
		resolved = path.Join(resolved, last)
	}
	return resolved, err
}
