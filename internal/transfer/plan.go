package transfer

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	// largeFile is the size from which a file is written by itself: a few round trips cost less than a second copy on the host.
	largeFile = 4 << 20
	// These bound the room that an archive takes on the host, and the time to unpack it.
	maxArchiveBytes = 256 << 20
	maxArchiveSteps = 20_000
)

// An inventory is what a host has of an upload, and what it can do. Its paths are below the upload's folder.
type inventory struct {
	canUnpack bool
	copies    map[string][]hostCopy // by File.Path

	// hasStore says that the copies lie in a store. Otherwise they are in their places.
	hasStore bool

	// staging is the name of a private folder, in each existing folder that gets anything. What is sent
	// waits there for a rename, a new folder with all that it holds. With "", all is written in its place.
	staging     string
	madeStaging string            // the path of one that is there already
	folders     map[string]folder // those that exist
}

type folder struct{ setgid bool }

// A hostCopy is a version of a file that a host has.
type hostCopy struct {
	size         int64
	mode         fs.FileMode
	digestPrefix string
	storeKey     string // by which it can be dropped from a store
}

// isCopyOf is the one test of whether a file is unchanged.
func (c hostCopy) isCopyOf(f File) bool {
	return c.size == f.Size && c.mode == f.Mode && c.digestPrefix != "" && strings.HasPrefix(f.contentDigest(), c.digestPrefix)
}

type action int

const (
	makeFolder action = iota
	makeStaging
	setMode
	writeFile
	makeSymlink
	linkFromStore
	linkToStore
)

// A step does one thing to one path on the host.
type step struct {
	action  action
	path    string
	mode    fs.FileMode // of a folder
	file    *File
	modTime time.Time
}

// A plan is all that an upload does on one host, in the order of its fields.
type plan struct {
	rounds   [][]step // SFTP requests; those of one round may run at once
	outdated []string // keys of the store
	archives [][]step
	readOnly []step // for folders in their final places, the deepest first

	result UploadResult
}

// makePlan decides what is sent, and how. It touches neither the host nor, except for digests, the files.
func makePlan(files []File, host inventory, now time.Time) plan {
	p := planner{host: host, now: now, stagings: map[string]bool{host.madeStaging: true}, copyIsUsed: map[string]bool{}}
	p.addFolders(files)
	for i := range files {
		p.addFile(&files[i])
	}
	for _, key := range slices.Sorted(maps.Keys(p.copyIsUsed)) {
		if !p.copyIsUsed[key] {
			p.outdated = append(p.outdated, key)
		}
	}
	direct, packed := p.steps, []step(nil)
	if host.canUnpack {
		direct, packed = splitOffLarge(p.steps)
	}
	p.rounds = inRounds(direct)
	p.archives = inArchives(packed)
	return p.plan
}

type planner struct {
	plan
	host       inventory
	now        time.Time
	steps      []step // each after those that it needs
	stagings   map[string]bool
	copyIsUsed map[string]bool // by storeKey
}

// draftPath returns where name is written, and the setgid bit that a new folder there inherits.
func (p *planner) draftPath(name string) (draft string, setgid fs.FileMode) {
	if p.host.staging == "" {
		return name, 0
	}
	parent := path.Dir(name)
	for parent != "." && !p.exists(parent) {
		parent = path.Dir(parent)
	}
	if p.host.folders[parent].setgid {
		setgid = fs.ModeSetgid
	}
	staging := path.Join(parent, p.host.staging)
	if !p.stagings[staging] {
		p.stagings[staging] = true
		p.steps = append(p.steps, step{action: makeStaging, path: staging, mode: 0o700 | setgid, modTime: p.now})
	}
	return path.Join(staging, strings.TrimPrefix(name, parent+"/")), setgid
}

func (p *planner) exists(folder string) bool {
	_, exists := p.host.folders[folder]
	return exists
}

func (p *planner) addFolders(files []File) {
	modes := map[string]fs.FileMode{}
	for _, f := range files {
		if f.Mode.IsDir() {
			modes[f.Path] = f.Mode.Perm()
		}
	}
	for _, name := range foldersOf(files) {
		if p.exists(name) {
			continue
		}
		mode, listed := modes[name]
		if !listed {
			mode = 0o755
		}
		draft, setgid := p.draftPath(name)
		p.steps = append(p.steps, step{action: makeFolder, path: draft, mode: mode | 0o700 | setgid, modTime: p.now})
		if mode&0o700 != 0o700 {
			p.readOnly = append(p.readOnly, step{action: setMode, path: name, mode: mode | setgid})
		}
	}
	slices.Reverse(p.readOnly)
}

func (p *planner) addFile(f *File) {
	if f.Mode.IsDir() {
		return
	}
	if f.isLink() {
		draft, _ := p.draftPath(f.Path)
		p.steps = append(p.steps, step{action: makeSymlink, path: draft, file: f, modTime: p.now})
		return
	}
	stored := p.host.hasStore && !f.Secret
	if p.hasCopy(f) {
		if stored {
			p.steps = append(p.steps, step{action: linkFromStore, path: f.Path, file: f})
		}
		p.result.Unchanged++
		return
	}
	draft, _ := p.draftPath(f.Path)
	p.steps = append(p.steps, step{action: writeFile, path: draft, file: f, modTime: f.timeOnHost(p.now)})
	if stored {
		// After the content, so that no unfinished file gets into the store.
		p.steps = append(p.steps, step{action: linkToStore, path: draft, file: f})
	}
	p.result.Sent++
	p.result.Bytes += f.Size
}

// hasCopy also notes which of the store's versions are of use.
func (p *planner) hasCopy(f *File) (found bool) {
	for _, have := range p.host.copies[f.Path] {
		matches := !f.Secret && have.isCopyOf(*f)
		found = found || matches
		if p.host.hasStore {
			p.copyIsUsed[have.storeKey] = p.copyIsUsed[have.storeKey] || matches
		}
	}
	return found
}

// foldersOf returns the folders among files and above them, each before those in it.
func foldersOf(files []File) []string {
	folders := map[string]bool{}
	for _, f := range files {
		if f.Mode.IsDir() {
			markWithParents(folders, f.Path)
		} else {
			markWithParents(folders, path.Dir(f.Path))
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

func markWithParents(marks map[string]bool, name string) {
	for name != "." && !marks[name] {
		marks[name] = true
		name = path.Dir(name)
	}
}

// splitOffLarge parts the large files, and the folders that they need, from what goes in archives.
func splitOffLarge(steps []step) (direct, packed []step) {
	large := map[string]bool{}
	for _, s := range steps {
		if s.action == writeFile && s.file.Size >= largeFile {
			markWithParents(large, s.path)
		}
	}
	for _, s := range steps {
		if large[s.path] && s.action != linkToStore {
			direct = append(direct, s)
		} else {
			packed = append(packed, s)
		}
	}
	return direct, packed
}

// inRounds orders steps for SFTP, which can make neither a folder's parents nor anything with a mode.
func inRounds(steps []step) [][]step {
	var stagings, stagingModes, contents, storeLinks []step
	foldersByDepth := map[int][]step{}
	for _, s := range steps {
		switch s.action {
		case makeStaging:
			stagings = append(stagings, s)
			stagingModes = append(stagingModes, step{action: setMode, path: s.path, mode: s.mode})
		case makeFolder:
			depth := strings.Count(s.path, "/")
			foldersByDepth[depth] = append(foldersByDepth[depth], s)
			contents = append(contents, step{action: setMode, path: s.path, mode: s.mode})
		case linkToStore:
			storeLinks = append(storeLinks, s)
		default:
			contents = append(contents, s)
		}
	}
	rounds := [][]step{stagings, stagingModes}
	for _, depth := range slices.Sorted(maps.Keys(foldersByDepth)) {
		rounds = append(rounds, foldersByDepth[depth])
	}
	rounds = append(rounds, contents, storeLinks)
	return slices.DeleteFunc(rounds, func(round []step) bool { return len(round) == 0 })
}

func inArchives(steps []step) (archives [][]step) {
	for len(steps) > 0 {
		count, size := 0, int64(0)
		for count < min(len(steps), maxArchiveSteps) && size < maxArchiveBytes {
			size += steps[count].size()
			count++
		}
		archives = append(archives, steps[:count])
		steps = steps[count:]
	}
	return archives
}

// size is that of the content which the step sends.
func (s step) size() int64 {
	if s.action == writeFile {
		return s.file.Size
	}
	return 0
}

func checkAreBelow(files []File) error {
	for _, f := range files {
		if !fs.ValidPath(strings.ToValidUTF8(f.Path, "?")) {
			return fmt.Errorf("cannot copy to %q: it is not below the target folder", f.Path)
		}
	}
	return nil
}
