// Package origin tells whether a local folder is the one that a project on a
// host came from. A project is named after its folder, and two folders may have one name.
package origin

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fleet/fleet/internal/hint"
)

// Version is that of a Record.
const Version = 1

// A Record describes a folder that a project was uploaded from. Hosts keep it.
type Record struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	Home    string `json:"home"`              // of its user, which tells most machines apart
	Created string `json:"created,omitempty"` // when the folder was made, which a move does not change
	// Files has a digest of the name and content of some of its files.
	Files []string `json:"files"`
}

// ID is equal for the records of one path.
func (r Record) ID() string { return digest([]byte(r.Path)) }

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:8])
}

// ErrOtherFolder is wrapped by the error of Check.
var ErrOtherFolder = errors.New("came from another folder")

// A Folder is the root of the project that a command works for.
type Folder struct {
	Project string
	// Record describes the folder as it is at the first call.
	Record func() Record

	isNamed bool
}

// New returns the folder at root. isNamed says that it states its project's name, and so is that project.
func New(root, project string, isNamed bool) *Folder {
	return &Folder{Project: project, isNamed: isNamed, Record: sync.OnceValue(func() Record { return describe(root) })}
}

// Check returns a usage error unless the folder is of the project that came from known.
// If it is one of those and has moved, Check returns that one's ID.
func (f *Folder) Check(known []Record) (movedFrom string, err error) {
	self := f.Record()
	match, isSame := judge(self, known, func(path string) bool { return isAnotherFolder(path, self.Path) })
	switch {
	case isSame && match.Path != self.Path && hasMoved(self, match):
		return match.ID(), nil
	case isSame || f.isNamed:
		return "", nil
	}
	apart := filepath.Base(filepath.Dir(self.Path)) + "-" + f.Project
	return "", hint.Usage(fmt.Errorf("the project %s %w, %s", f.Project, ErrOtherFolder, match.Path),
		"to keep them apart, put 'project = %q' at the top of %s; if they are one project, put 'project = %q'",
		apart, filepath.Join(self.Path, "fleet.toml"), f.Project)
}

// judge reports whether self is of the same project as known, and returns the record that decides it.
func judge(self Record, known []Record, isStillThere func(path string) bool) (match Record, isSame bool) {
	if len(known) == 0 {
		return self, true
	}
	rules := []struct {
		applies func(Record) bool
		isSame  bool
	}{
		{func(other Record) bool { return other.Path == self.Path }, true},
		{func(other Record) bool { return other.Home == self.Home && isStillThere(other.Path) }, false},
		{func(other Record) bool { return hasMoved(self, other) }, true},
		// On a second machine, or after a move to another disk, only the files can tell.
		{func(other Record) bool { return isMostlyEqual(self.Files, other.Files) }, true},
	}
	for _, rule := range rules {
		if i := slices.IndexFunc(known, rule.applies); i >= 0 {
			return known[i], rule.isSame
		}
	}
	return known[0], false
}

func hasMoved(self, other Record) bool { return self.Created != "" && self.Created == other.Created }

// isMostlyEqual reports whether over half of the shorter list is in the other. An empty folder differs from none.
func isMostlyEqual(a, b []string) bool {
	shared := 0
	for _, file := range a {
		if slices.Contains(b, file) {
			shared++
		}
	}
	fewer := min(len(a), len(b))
	return fewer == 0 || 2*shared > fewer
}

func isAnotherFolder(path, own string) bool {
	other, err := os.Stat(path)
	if err != nil {
		return false
	}
	self, err := os.Stat(own)
	return err == nil && !os.SameFile(self, other)
}
