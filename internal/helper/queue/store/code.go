//go:build linux

package store

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/sh"
)

// Code is an upload, and what its tasks need to know of this host. It is kept as a line of sh, which the collector of --status reads too.
type Code struct {
	Frozen string // the folder with its files
	Image  string // the id, since a tag may move while the batch runs
	User   string // UID:GID, that a container runs as to write files of the login's
	Umask  int    // of the login
}

// ManifestFile lists the frozen files as they were uploaded.
func (c Code) ManifestFile() string { return filepath.Join(filepath.Dir(c.Frozen), "manifest") }

// UsedFile is locked by whoever uses the frozen files.
func (c Code) UsedFile() string { return filepath.Join(filepath.Dir(c.Frozen), "used") }

// InputsDir holds a second copy of frozen files that tasks share, if retries need one.
func (c Code) InputsDir() string { return filepath.Join(filepath.Dir(c.Frozen), "inputs") }

// Exists reports whether clean has left the files.
func (c Code) Exists() bool {
	info, err := os.Stat(c.Frozen)
	return err == nil && info.IsDir()
}

var codeLine = regexp.MustCompile(`(?s)^frozen='(.*)' image=(\S*) as_user=(\S*) task_umask=([0-7]+)\n$`)

// AddCode makes code known by id, and protects its folder.
func (s *Spool) AddCode(id string, code Code) error {
	if err := s.Protect(filepath.Dir(code.Frozen)); err != nil {
		return err
	}
	line := fmt.Sprintf("frozen=%s image=%s as_user=%s task_umask=%04o\n", sh.Quote(code.Frozen), code.Image, code.User, code.Umask)
	return writeFile(s.path(codeDir, id+".sh"), line)
}

// Code returns the code of that id. One that is not known does not exist.
func (s *Spool) Code(id string) Code {
	text, _ := os.ReadFile(s.path(codeDir, id+".sh")) // then nothing matches
	m := codeLine.FindStringSubmatch(string(text))
	if m == nil {
		return Code{Umask: 0o022}
	}
	umask, _ := strconv.ParseInt(m[4], 8, 0) // the pattern has checked it
	return Code{Frozen: strings.ReplaceAll(m[1], `'\''`, "'"), Image: m[2], User: m[3], Umask: int(umask)}
}

// CodeIDs lists the code whose files are still there.
func (s *Spool) CodeIDs() ([]string, error) {
	var ids []string
	err := eachName(s.path(codeDir), func(name string) bool {
		if id, ok := strings.CutSuffix(name, ".sh"); ok && s.Code(id).Exists() {
			ids = append(ids, id)
		}
		return true
	})
	return ids, err
}
