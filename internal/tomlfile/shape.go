package tomlfile

import (
	"errors"
	"fmt"
	"strings"
)

// The library recurses without a limit, and keeps the whole path of every key.
const (
	maxNesting   = 16
	maxKeyParts  = 16
	maxKeyLength = 1024
	maxKeyBytes  = 64 << 20 // of all keys, each with the tables that it is in
)

// A shape follows the brackets and keys of TOML text. It leaves all other mistakes to the library.
type shape struct {
	text     string
	at       int
	start    int   // of the key or value being read
	dots     int   // in that
	inValue  bool  // the line has had its "="
	table    int   // length of the last [title]
	key      int   // length of the last key, with its tables
	open     []int // for each open bracket, the length of the key that it belongs to
	keyBytes int
}

// checkShape refuses text that would cost the library too much, and NUL, which no shell can carry.
func checkShape(text string) (line int, err error) {
	for s := (shape{text: text}); s.at < len(text); s.at++ {
		if err := s.step(); err != nil {
			return 1 + strings.Count(text[:s.at], "\n"), err
		}
	}
	return 0, nil
}

func (s *shape) step() (err error) {
	c := s.text[s.at]
	switch c {
	case '"', '\'':
		return s.skipString(c)
	case '.':
		s.dots++
		return nil
	case '#':
		comment, _, _ := strings.Cut(s.text[s.at:], "\n")
		s.at += len(comment) - 1
	case '\n':
		s.inValue = s.inValue && len(s.open) > 0
	case '=':
		s.inValue, err = true, s.endKey()
	case '[', '{':
		s.open = append(s.open, s.key)
		if len(s.open) > maxNesting {
			return fmt.Errorf("lists and tables are nested more than %d deep", maxNesting)
		}
	case ']', '}':
		if !s.inValue && s.at > s.start {
			s.open, s.table = nil, 0
			err = s.endKey()
			s.table = s.key
		} else if last := len(s.open) - 1; last >= 0 {
			s.key, s.open = s.open[last], s.open[:last]
		}
	case ',':
	default:
		return nil
	}
	s.start = s.at + 1
	s.dots = 0
	return err
}

func (s *shape) endKey() error {
	own, above := s.at-s.start, s.table
	if len(s.open) > 0 {
		above = s.open[len(s.open)-1]
	}
	s.key = above + own
	s.keyBytes += s.key * (s.dots + 1)
	switch {
	case own > maxKeyLength:
		return fmt.Errorf("a key is longer than %d bytes", maxKeyLength)
	case s.dots >= maxKeyParts:
		return fmt.Errorf("a key has more than %d parts", maxKeyParts)
	case s.keyBytes > maxKeyBytes:
		return fmt.Errorf("the keys so far, each with its tables, are longer than %d MiB", maxKeyBytes>>20)
	}
	return nil
}

// skipString moves to the string's last byte.
func (s *shape) skipString(quote byte) error {
	end := strings.Repeat(string(quote), 3)
	if !strings.HasPrefix(s.text[s.at:], end) {
		end = end[:1]
	}
	for s.at += len(end); s.at < len(s.text); s.at++ {
		rest := s.text[s.at:]
		switch {
		case quote == '"' && rest[0] == '\\':
			if strings.HasPrefix(rest, `\u0000`) || strings.HasPrefix(rest, `\U00000000`) || strings.HasPrefix(rest, `\x00`) {
				return errors.New("a value holds a NUL, which no shell can carry")
			}
			s.at++
		case len(end) == 1 && (rest[0] == quote || rest[0] == '\n'):
			return nil
		case strings.HasPrefix(rest, end):
			// Text of several lines may end in quotes of its own.
			s.at += len(rest) - len(strings.TrimLeft(rest, end)) - 1
			return nil
		}
	}
	return nil
}
