package keys

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleet/fleet/internal/textfile"
)

const (
	markerAuthority = "@cert-authority"
	markerRevoked   = "@revoked"
)

// An entry is one line of a known_hosts file.
type entry struct {
	marker string
	hosts  string // patterns with commas between, or one hashed name
	file   string
	line   int

	encodedKey string
	key        ssh.PublicKey // parsed only once the line is wanted
}

// Add records key as the host's in file, with the name hashed if hash is set.
// It adds nothing for a host that is known by now, and returns what Check does.
func (k *KnownHosts) Add(host Host, key ssh.PublicKey, file string, hash bool) error {
	k.adding.Lock()
	defer k.adding.Unlock()
	err := k.Check(host, key)
	unknown, isUnknown := errors.AsType[*UnknownError](err)
	if !isUnknown {
		return err
	}
	name := host.String()
	if name == "" || strings.ContainsAny(name, " \t\r\n,*?!#|") || name[0] == '@' {
		return fmt.Errorf("%q cannot be a name in known_hosts", name)
	}
	if hash {
		name = knownhosts.HashHostname(name)
	}
	return appendLine(file, name+" "+string(ssh.MarshalAuthorizedKey(unknown.Key)))
}

// appendLine uses one write, so that lines of other processes cannot cut in.
func appendLine(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		last := make([]byte, 1)
		if _, err := file.ReadAt(last, info.Size()-1); err != nil || last[0] != '\n' {
			line = "\n" + line
		}
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}

func (k *KnownHosts) lookUp(host Host) ([]entry, error) {
	name := host.String()
	var found []entry
	for _, file := range host.Files {
		snapshot, err := k.read(file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read known hosts: %w", err)
		}
		found = append(found, snapshot.entriesFor(name)...)
	}
	return found, nil
}

func (k *KnownHosts) read(file string) (*snapshot, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	if last, ok := k.files[file]; ok && last.info.Size() == info.Size() && last.info.ModTime().Equal(info.ModTime()) {
		return last, nil
	}
	text, err := textfile.ReadBytes(file)
	if err != nil {
		return nil, err
	}
	if k.files == nil {
		k.files = map[string]*snapshot{}
	}
	k.files[file] = newSnapshot(info, parseEntries(file, text))
	return k.files[file], nil
}

// parseEntries skips the lines that it cannot read, as ssh does.
func parseEntries(file string, text []byte) []entry {
	var entries []entry
	for index, line := range strings.Split(string(bytes.TrimPrefix(text, []byte("\ufeff"))), "\n") {
		e := entry{file: file, line: index + 1}
		fields := strings.Fields(line)
		if len(fields) > 0 && (fields[0] == markerAuthority || fields[0] == markerRevoked) {
			e.marker, fields = fields[0], fields[1:]
		}
		if len(fields) < 3 || fields[0][0] == '#' || fields[0][0] == '@' {
			continue
		}
		e.hosts, e.encodedKey = fields[0], fields[2]
		entries = append(entries, e)
	}
	return entries
}

func (e *entry) parseKey() (ok bool) {
	blob, err := base64.StdEncoding.DecodeString(e.encodedKey)
	if err != nil {
		return false
	}
	e.key, err = ssh.ParsePublicKey(blob)
	if certificate, ok := e.key.(*ssh.Certificate); ok && e.marker == markerRevoked {
		e.key = certificate.Key
	}
	return err == nil
}

func matchPatterns(patterns, name string) bool {
	named := false
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchWildcards(pattern, name) {
			if negated {
				return false
			}
			named = true
		}
	}
	return named
}

// matchWildcards knows only * and ?, since brackets are part of "[host]:port".
func matchWildcards(pattern, name string) bool {
	p, n := 0, 0
	afterStar, starEnd := -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, starEnd = p, n
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case afterStar >= 0:
			starEnd++
			p, n = afterStar, starEnd
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
