// Package tree chooses the local files that go to the hosts, and reads each once.
package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/internal/transfer"
)

// A Tree is a project's folder. Paths in it are clean, have slashes and are
// relative to that folder; they begin with ".." for what lies beside it.
type Tree struct {
	root     string
	excluded []string
	followIn []string
	data     []string // from MarkData

	mu      sync.Mutex // the matcher compiles patterns as it goes, and disks prefer one reader
	ignored *patternmatcher.PatternMatcher
	private map[string]Reason // beyond those that their name or content tells
	leftOut map[string]Reason
	files   map[string]transfer.File
	walks   map[selection][]transfer.File
	held    int // bytes of files in memory
}

// Open returns the tree at root, less the excluded paths and what .fleetignore
// names. Private files, such as env files and .git, are selected only if the user
// names them. Links below the folders in followIn are followed; others stay links.
func Open(root string, excluded, followIn []string) (*Tree, error) {
	t := &Tree{
		root: root, excluded: excluded, followIn: followIn,
		private: map[string]Reason{}, leftOut: map[string]Reason{}, files: map[string]transfer.File{}, walks: map[selection][]transfer.File{},
	}
	return t, t.readIgnored()
}

func (t *Tree) readIgnored() error {
	file := filepath.Join(t.root, ".fleetignore")
	patterns, err := readPatterns(file, anyDepth)
	if err != nil {
		return err
	}
	ignored, err := patternmatcher.New(patterns)
	if err != nil {
		return hint.Usage(fmt.Errorf("%s: %w", file, err), "correct the pattern")
	}
	t.ignored = ignored
	return nil
}

// anyDepth reads a pattern as git does: one without a slash matches in every folder.
func anyDepth(line string) string {
	pattern := strings.TrimLeft(line, "!")
	if pattern == "" || strings.HasPrefix(line, "#") || strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
		return line
	}
	return line[:len(line)-len(pattern)] + "**/" + pattern
}

func readPatterns(file string, adapt func(string) string) ([]string, error) {
	text, err := textfile.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, textfile.Refuse(err, "make it a file of patterns that you can read")
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.Contains(line, "\x00") { // PowerShell's >> appends such lines, and their patterns would match nothing
			err := fmt.Errorf("%s, line %d: the file goes on in UTF-16", file, i+1)
			return nil, hint.Usage(err, "type those lines again, and save it as UTF-8")
		}
		lines[i] = adapt(strings.TrimSpace(line))
	}
	return ignorefile.ReadAll(strings.NewReader(strings.Join(lines, "\n")))
}

// Within reports whether name is folder or lies below it.
func Within(name, folder string) bool {
	if folder == "." || path.Base(folder) == ".." {
		// Everything that climbs no higher lies below such a folder.
		return Climb(name) <= Climb(folder)
	}
	return name == folder || strings.HasPrefix(name, folder+"/")
}

// Climb returns how many levels above the project a path goes.
func Climb(name string) int {
	levels := 0
	for part := range strings.SplitSeq(name, "/") {
		if part != ".." {
			break
		}
		levels++
	}
	return levels
}

// Local returns where name is on this machine.
func (t *Tree) Local(name string) string { return filepath.Join(t.root, filepath.FromSlash(name)) }

// Name returns the path in the tree of a local file.
func (t *Tree) Name(local string) string {
	name, err := filepath.Rel(t.root, local)
	if err != nil {
		return filepath.ToSlash(local)
	}
	return filepath.ToSlash(name)
}

// MarkPrivate keeps a path here unless the user names it, whatever it is called.
func (t *Tree) MarkPrivate(name string, reason Reason) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.private[name] = reason
}

// Select returns the file name, or the folder name and all below it that is neither ignored
// nor private. dockerignore is the path of a file of further patterns, or "".
func (t *Tree) Select(name, dockerignore string) ([]transfer.File, error) {
	return t.walk(selection{name: name, dockerignore: dockerignore})
}

// SelectContext is Select for a build. It also takes the private files that the Dockerfile, unless that is "", copies by name.
func (t *Tree) SelectContext(name, dockerignore, dockerfile string) ([]transfer.File, error) {
	return t.walk(selection{name: name, dockerignore: dockerignore, dockerfile: dockerfile})
}

// SelectMatch is Select for a path that a glob has matched. One such as data/* does not name a private file.
func (t *Tree) SelectMatch(name, glob string) ([]transfer.File, error) {
	return t.walk(selection{name: name, unnamed: name != "." && !namesSomething(glob)})
}

// SelectWithPrivate also returns the private files. It is for digests, and not for an upload.
func (t *Tree) SelectWithPrivate(name string) ([]transfer.File, error) {
	return t.walk(selection{name: name, withPrivate: true})
}

type selection struct {
	name, dockerignore, dockerfile string
	withPrivate, unnamed           bool
	limit                          int64 // in bytes; 0 for none
}

func (t *Tree) walk(s selection) ([]transfer.File, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if files, ok := t.walks[s]; ok {
		return slices.Clone(files), nil
	}
	w, err := t.newWalker(s)
	if err != nil {
		return nil, err
	}
	var size int64
	w.visit = func(local, name string, info fs.FileInfo) error {
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		if s.limit > 0 && size > s.limit {
			return errTooLarge
		}
		return w.take(local, name, info)
	}
	if err := w.add(w.top, nil, false); err != nil {
		return nil, cannotUpload(s.name, err)
	}
	transfer.StartHashing(w.selected)
	t.walks[s] = w.selected
	return slices.Clone(w.selected), nil
}

func cannotUpload(name string, err error) error {
	return hint.With(fmt.Errorf("cannot upload %s: %w", name, err), "mend that, or list it in .fleetignore")
}

type walker struct {
	*Tree
	top           string
	dockerignored *patternmatcher.PatternMatcher
	withPrivate   bool
	topIsNamed    bool
	named         namedPaths
	visit         func(local, name string, info fs.FileInfo) error
	selected      []transfer.File
}

func (t *Tree) newWalker(s selection) (*walker, error) {
	w := &walker{Tree: t, top: t.Local(s.name), withPrivate: s.withPrivate, topIsNamed: !s.unnamed}
	var (
		patterns []string
		err      error
	)
	if s.dockerignore != "" {
		patterns, err = readPatterns(t.Local(s.dockerignore), func(line string) string { return line })
		if err != nil {
			return nil, cannotUpload(s.name, err)
		}
	}
	w.dockerignored, err = patternmatcher.New(patterns)
	if err != nil {
		return nil, hint.With(fmt.Errorf("%s: %w", s.dockerignore, err), "correct the pattern")
	}
	w.named.addExceptions(".", t.ignored)
	w.named.addExceptions(s.name, w.dockerignored)
	if s.dockerfile != "" {
		text, _ := textfile.Read(t.Local(s.dockerfile)) // the build reports one that cannot be read
		w.named.addSources(s.name, text)
	}
	return w, nil
}

// add visits local and what lies below it. inPrivate says that it is within a private folder.
func (w *walker) add(local string, parents []fs.FileInfo, inPrivate bool) error {
	name := w.Name(local)
	skip, hasExceptions := w.skips(local, name)
	if skip && !hasExceptions || local == w.top && w.isData(name) {
		return nil
	}
	info, err := os.Lstat(local)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Stat(local)
		follow := local == w.top || slices.ContainsFunc(w.followIn, func(folder string) bool { return Within(name, folder) })
		follow = follow && !w.isData(name)
		if err == nil && follow && !slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, target) }) {
			info = target
		}
	}
	if w.givesWayToData(name, info) {
		return nil
	}
	reason := w.whyLeftOut(local, name, info)
	if reason != "" && !skip && !inPrivate {
		w.leftOut[name] = reason
	}
	inPrivate = reason != "" || inPrivate && !w.named.has(name)
	if inPrivate && !w.named.hasBelow(name) {
		return nil
	}
	if !skip && !inPrivate {
		if err := w.visit(local, name, info); err != nil {
			return err
		}
	}
	if !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(local)
	if err != nil && !skip {
		return err
	}
	for _, entry := range entries {
		if err := w.add(filepath.Join(local, entry.Name()), append(parents, info), inPrivate); err != nil {
			return err
		}
	}
	return nil
}

// whyLeftOut returns "" unless name is private, and the user has not asked for it.
func (w *walker) whyLeftOut(local, name string, info fs.FileInfo) Reason {
	if w.withPrivate || local == w.top && w.topIsNamed {
		return ""
	}
	reason := cmp.Or(w.private[name], whyPrivate(local, info), w.whyCopyIsPrivate(local, info))
	if reason == "" || w.named.has(name) {
		return ""
	}
	return reason
}

// skips also tells whether a later "!" pattern may bring back something below local.
func (w *walker) skips(local, name string) (skip, hasExceptions bool) {
	if local == w.top {
		return false, false
	}
	if slices.Contains(w.excluded, name) {
		// One that is private is left to the rules for those, by which the user can name it.
		if w.withPrivate || cmp.Or(w.private[name], whyPrivateByName(local)) == "" {
			return true, false
		}
	}
	for _, matcher := range []*patternmatcher.PatternMatcher{w.ignored, w.dockerignored} {
		if len(matcher.Patterns()) == 0 {
			continue
		}
		relative := filepath.FromSlash(name)
		if matcher == w.dockerignored {
			relative, _ = filepath.Rel(w.top, local) // local was joined onto top
		}
		if matches, _ := matcher.MatchesOrParentMatches(relative); matches { // New checked the patterns
			if !matcher.Exclusions() {
				return true, false
			}
			skip = true
		}
	}
	return skip, skip
}

func (w *walker) take(local, name string, info fs.FileInfo) error {
	file, known := w.files[name]
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(local)
		if err != nil {
			return err
		}
		file = transfer.NewLink(name, filepath.ToSlash(target))
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil // sockets and pipes mean nothing elsewhere
	case !known:
		var err error
		file, err = w.read(local, name, info)
		if err != nil {
			return err
		}
		w.files[name] = file
	}
	w.selected = append(w.selected, file)
	return nil
}

// read keeps small files in memory, so that editing code while hosts are being
// waited for changes nothing. Larger ones are read again as they are sent.
func (t *Tree) read(local, name string, info fs.FileInfo) (transfer.File, error) {
	const largest, budget = 1 << 20, 64 << 20
	if info.IsDir() || info.Size() > largest || t.held > budget {
		return transfer.ReadFile(name, local)
	}
	content, err := os.ReadFile(local)
	t.held += len(content)
	file := transfer.NewFile(name, transfer.LocalMode(info), content)
	file.ModTime = info.ModTime()
	return file, err
}
