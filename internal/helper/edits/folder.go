//go:build linux

package edits

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/helper/flock"
	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/workdir"
	"github.com/fleet/fleet/internal/job"
)

const (
	historyVersion = 1
	lockTimeout    = time.Minute
)

// A history has the last version that the client gave of each file that it has changed. A removed one has no digest.
type history struct {
	Version int             `json:"version"`
	Files   []protocol.Edit `json:"files"`
}

// A folder is the files of a shell, while no other client changes them.
type folder struct {
	stage job.Stage
	lock  *os.File
	root  *os.Root // so that no link of the job's leads an edit elsewhere

	manifest   workdir.Manifest
	given      map[string]workdir.File
	edited     map[string]protocol.Edit
	hasChanged bool
}

func openFolder(stage job.Stage) (*folder, error) {
	f := &folder{stage: stage, given: map[string]workdir.File{}, edited: map[string]protocol.Edit{}}
	var err error
	f.lock, err = flock.Open(f.historyFile()+".lock", os.O_RDWR|os.O_CREATE, flock.Exclusive, lockTimeout)
	if err != nil {
		return nil, err
	}
	if err := f.load(); err != nil {
		f.lock.Close()
		return nil, err
	}
	return f, nil
}

func (f *folder) historyFile() string { return path.Join(f.stage.DeployDir, "edits") }

func (f *folder) load() (err error) {
	f.manifest, err = workdir.Load(f.stage.Manifest())
	if err != nil {
		return err
	}
	for _, file := range f.manifest.Files {
		f.given[string(file.Path)] = file
	}
	var past history
	text, err := os.ReadFile(f.historyFile())
	if err == nil {
		err = json.Unmarshal(text, &past)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, edit := range past.Files {
		f.edited[string(edit.Path)] = edit
	}
	f.root, err = os.OpenRoot(f.stage.FrozenDir())
	return err
}

func (f *folder) close() {
	f.root.Close()
	f.lock.Close()
}

// record comes after the files are written. If it fails, they count as the job's, and so are kept.
func (f *folder) record() error {
	if !f.hasChanged {
		return nil
	}
	f.manifest.Files = slices.Collect(maps.Values(f.given))
	if err := f.manifest.Save(f.stage.Manifest()); err != nil {
		return err
	}
	past := history{Version: historyVersion, Files: slices.Collect(maps.Values(f.edited))}
	return atomicfile.Write(f.historyFile(), 0o600, func(w io.Writer) error { return json.NewEncoder(w).Encode(past) })
}

// lacks reports whether the client's version differs from the one that it gave last.
func (f *folder) lacks(edit protocol.Edit) bool {
	last, isEdited := f.edited[string(edit.Path)]
	if !isEdited {
		original := path.Join(f.stage.VersionDir(), string(edit.Path))
		last.Digest, _ = workdir.Digest(original) // "" for a new file
		if info, err := os.Lstat(original); err == nil {
			last.Mode = uint32(info.Mode().Perm())
		}
	}
	const executable = 0o100
	return last.Digest != edit.Digest || edit.Target == "" && last.Mode&executable != edit.Mode&executable
}

// givenBeyond returns the files that the client has removed from folders. Links by a whole path stay, since fleet's own are such.
func (f *folder) givenBeyond(all []protocol.Edit, folders []job.Text) (removed []job.Text) {
	present := map[job.Text]bool{}
	for _, edit := range all {
		present[edit.Path] = true
	}
	for name, file := range f.given {
		holdsIt := func(folder job.Text) bool { return folder == "." || strings.HasPrefix(name, string(folder)+"/") }
		if slices.ContainsFunc(folders, holdsIt) && !present[file.Path] && !path.IsAbs(string(file.Target)) {
			removed = append(removed, file.Path)
		}
	}
	return removed
}

// isAsGiven reports whether the file at current is the one that was given as name, unchanged.
func (f *folder) isAsGiven(name, current string) bool {
	now, err := workdir.Describe(f.stage.FrozenDir(), current)
	now.Path = job.Text(name)
	return err == nil && now == f.given[name]
}

// remove leaves a file that was changed on the host, which is the job's from then on. Folders stay, since the shell may be in one.
func (f *folder) remove(name string) {
	if f.isAsGiven(name, name) {
		_ = f.root.Remove(name) // one that stays is the job's too
	}
	delete(f.given, name)
	f.edited[name] = protocol.Edit{Path: job.Text(name)}
	f.hasChanged = true
}

// save returns the name under which it has kept a version that was written on the host, or "".
func (f *folder) save(edit protocol.Edit) (keptAs string, err error) {
	name := string(edit.Path)
	if f.isCopyOfHosts(edit) {
		edit.Content = nil
		f.edited[name], f.hasChanged = edit, true
		return "", nil
	}
	draft := path.Join(path.Dir(name), ".fleet-edit-"+job.NewID())
	defer func() { _ = f.root.Remove(draft) }() // it has gone if all went well
	if err := f.writeDraft(draft, edit); err != nil {
		return "", err
	}
	// The old file is looked at only once it has lost its name, so that no write can come in between.
	keptAs, err = f.putAside(name)
	if err != nil {
		return "", err
	}
	stamp, err := workdir.Describe(f.stage.FrozenDir(), draft)
	if err == nil {
		err = f.root.Rename(draft, name)
	}
	if err != nil {
		return keptAs, err
	}
	if keptAs != "" && f.isAsGiven(name, keptAs) {
		_ = f.root.Remove(keptAs) // one that stays is only a copy
		keptAs = ""
	}
	stamp.Path = edit.Path
	edit.Content = nil
	f.given[name], f.edited[name], f.hasChanged = stamp, edit, true
	return keptAs, nil
}

// isCopyOfHosts reports whether the client has only brought home what was written on the host: all of it, or the start of
// a file that it never gave. That file stays the job's, which may still be writing to it.
func (f *folder) isCopyOfHosts(edit protocol.Edit) bool {
	name := string(edit.Path)
	info, err := f.root.Lstat(name)
	if err != nil || f.isAsGiven(name, name) {
		return false
	}
	if edit.Target != "" {
		target, _ := f.root.Readlink(name) // "" for what is no link
		return target == string(edit.Target)
	}
	_, wasGiven := f.given[name]
	if !info.Mode().IsRegular() || wasGiven && info.Size() != int64(len(edit.Content)) {
		return false
	}
	file, err := f.root.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(edit.Content))
	_, err = io.ReadFull(file, start)
	return err == nil && bytes.Equal(start, edit.Content)
}

// makeFolder reports whether the folder is open to all, as those are that a container of another user has. A new one is like its parent.
func (f *folder) makeFolder(name string) (isOpen bool, err error) {
	info, err := f.root.Stat(name)
	if err == nil {
		return info.Mode()&0o002 != 0, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || name == "." {
		return false, err
	}
	isOpen, err = f.makeFolder(path.Dir(name))
	if err == nil {
		err = f.root.Mkdir(name, 0o755)
	}
	if err == nil && isOpen {
		err = f.root.Chmod(name, 0o777)
	}
	return isOpen, err
}

func (f *folder) writeDraft(draft string, edit protocol.Edit) error {
	isOpen, err := f.makeFolder(path.Dir(draft))
	if err != nil {
		return err
	}
	mode := fs.FileMode(edit.Mode).Perm()
	if isOpen {
		mode |= mode>>3&0o070 | mode>>6
	}
	if edit.Target != "" {
		return f.root.Symlink(string(edit.Target), draft)
	}
	if err := f.root.WriteFile(draft, edit.Content, 0o600); err != nil {
		return err
	}
	if err := f.root.Chmod(draft, mode); err != nil {
		return err
	}
	// Python tells versions of one size apart by their whole seconds.
	before := f.given[string(edit.Path)].Modified
	if now := time.Now().Unix(); now <= before && before < now+60 {
		return f.root.Chtimes(draft, time.Time{}, time.Unix(before+1, 0))
	}
	return nil
}

// putAside gives what has that name a second one, and returns it; "" if there is nothing.
func (f *folder) putAside(name string) (string, error) {
	if _, err := f.root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	aside := name + ".host"
	for n := 2; ; n++ {
		if _, err := f.root.Lstat(aside); err != nil {
			break
		}
		aside = fmt.Sprintf("%s.host%d", name, n)
	}
	if f.root.Link(name, aside) == nil { // the name is then never missing
		return aside, nil
	}
	return aside, f.root.Rename(name, aside)
}
