package keys

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"hash"
	"io/fs"
	"slices"
	"strings"
	"sync"
)

// A snapshot is a known_hosts file, laid out so that a thousand hosts need not each read a thousand lines.
// Its ints are indexes of entries.
type snapshot struct {
	info      fs.FileInfo
	entries   []entry
	literal   map[string][]int
	patterned []int

	mu     sync.Mutex
	hashed []hashedName
	found  map[string][]entry
}

// A hashedName has a salt of its own, so it cannot be looked up.
type hashedName struct {
	index int
	mac   hash.Hash
	sum   []byte
}

func newSnapshot(info fs.FileInfo, entries []entry) *snapshot {
	s := &snapshot{info: info, entries: entries, literal: map[string][]int{}, found: map[string][]entry{}}
	for index, e := range entries {
		if hashed, ok := strings.CutPrefix(e.hosts, "|1|"); ok {
			encodedSalt, encodedSum, _ := strings.Cut(hashed, "|")
			salt, saltErr := base64.StdEncoding.DecodeString(encodedSalt)
			if sum, err := base64.StdEncoding.Strict().DecodeString(encodedSum); err == nil && saltErr == nil {
				s.hashed = append(s.hashed, hashedName{index, hmac.New(sha1.New, salt), sum})
			}
		} else if strings.ContainsAny(e.hosts, "*?!") {
			s.patterned = append(s.patterned, index)
		} else {
			for name := range strings.SplitSeq(strings.ToLower(e.hosts), ",") {
				s.literal[name] = append(s.literal[name], index)
			}
		}
	}
	return s
}

// entriesFor returns the readable entries for a name, in the file's order.
func (s *snapshot) entriesFor(name string) []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, done := s.found[name]; done {
		return found
	}
	indexes := slices.Clone(s.literal[name])
	for _, index := range s.patterned {
		if matchPatterns(strings.ToLower(s.entries[index].hosts), name) {
			indexes = append(indexes, index)
		}
	}
	text, sum := []byte(name), make([]byte, 0, sha1.Size)
	for _, h := range s.hashed {
		h.mac.Reset()
		h.mac.Write(text)
		if bytes.Equal(h.mac.Sum(sum), h.sum) {
			indexes = append(indexes, h.index)
		}
	}
	slices.Sort(indexes)
	var found []entry
	for _, index := range slices.Compact(indexes) {
		if e := s.entries[index]; e.parseKey() {
			found = append(found, e)
		}
	}
	s.found[name] = found
	return found
}
