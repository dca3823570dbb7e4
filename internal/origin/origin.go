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

// ID is equal for the records of one folder in one place.
func (r Record) ID() string { return digest([]byte(r.Path + "\x00" + r.Created)) }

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

// New returns the folder at root. isNamed says that its fleet.toml names the project, which settles any doubt.
func New(root, project string, isNamed bool) *Folder {
	return &Folder{Project: project, isNamed: isNamed, Record: sync.OnceValue(func() Record { return describe(root) })}
}

// A Match tells how a folder was found to be the project's.
type Match struct {
	// IsCertain is false if the match rests only on similar files, or nothing is known of the project's folder.
	IsCertain bool
	MovedFrom string // the ID of its earlier record, if it has moved
}

// Check returns a usage error unless the folder is of the project that came from known.
func (f *Folder) Check(known []Record) (Match, error) {
	self := f.Record()
	record, relation := compare(self, known, func(path string) bool { return isAnotherFolder(path, self.Path) })
	switch {
	case relation == same && record.ID() != self.ID():
		return Match{IsCertain: true, MovedFrom: record.ID()}, nil
	case relation == same || f.isNamed:
		return Match{IsCertain: true}, nil
	case relation == similar:
		return Match{}, nil
	case record.Path == self.Path:
		return Match{}, f.Refuse("one that was at this path before")
	}
	return Match{}, f.Refuse(record.Path)
}

// Refuse returns the error for a project that came from other, with the lines that mend it.
func (f *Folder) Refuse(other string) error {
	self := f.Record()
	apart := filepath.Base(filepath.Dir(self.Path)) + "-" + f.Project
	file := filepath.Join(self.Path, configName)
	if inHome := filepath.Join(self.Home, configName); !exists(file) && exists(inHome) {
		file += ", made as a copy of " + inHome // which it would hide
	}
	return hint.Usage(fmt.Errorf("the project %s %w, %s", f.Project, ErrOtherFolder, other),
		"to keep them apart, put 'project = %q' at the top of %s; if they are one project, put 'project = %q'", apart, file, f.Project)
}

const configName = "fleet.toml"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// HasResults reports whether something was fetched to the folder.
func (f *Folder) HasResults() bool { return exists(filepath.Join(f.Record().Path, "results")) }

type relation int

const (
	different relation = iota
	similar
	same
)

// compare says how self relates to the folders of known, and returns the record that decides it.
func compare(self Record, known []Record, isStillThere func(path string) bool) (Record, relation) {
	if len(known) == 0 {
		return self, similar
	}
	rules := []struct {
		applies func(Record) bool
		result  relation
	}{
		{func(other Record) bool { return other.ID() == self.ID() }, same},
		{func(other Record) bool { return hasMoved(self, other) }, same},
		{func(other Record) bool { return other.Home == self.Home && isStillThere(other.Path) }, different},
		// On a second machine, in a fresh clone or after a move to another disk, only the files can tell.
		{func(other Record) bool { return isMostlyEqual(self.Files, other.Files) }, similar},
	}
	for _, rule := range rules {
		if i := slices.IndexFunc(known, rule.applies); i >= 0 {
			return known[i], rule.result
		}
	}
	return known[0], different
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
