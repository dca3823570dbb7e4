package hostrules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The helper reads this file too, and has only the standard library. So this is the part of TOML that its keys need.

// A setting is a line KEY = VALUE.
type setting struct {
	line  int
	key   string
	value value
}

type value struct {
	text       string
	isQuoted   bool
	hasEscapes bool
	isList     bool
	items      []value
}

var (
	gap         = regexp.MustCompile(`^([ \t\n]|#.*)*`)
	keyAndSign  = regexp.MustCompile(`^[\w-]+[ \t]*=[ \t]*`)
	scalar      = regexp.MustCompile(`^("(\\.|[^"\\\n])*"|'[^'\n]*'|[\w.+-]+)`)
	listStart   = regexp.MustCompile(`^\[`)
	listEnd     = regexp.MustCompile(`^\]`)
	comma       = regexp.MustCompile(`^,`)
	restOfLine  = regexp.MustCompile(`^[ \t]*(#.*)?(\n|$)`)
	oddSpace    = regexp.MustCompile(`^[\w \t-]*([^\P{Zs} ]|\p{Cf})`)
	errBadValue = errors.New("write the value as a number, as text in straight quotes on one line, or as a list")
)

// Any CR ends a line, as it does where host.sh looks for shared_dir.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

type scanner struct {
	rest string
	line int
}

func (s *scanner) take(pattern *regexp.Regexp) (string, bool) {
	span := pattern.FindStringIndex(s.rest)
	if span == nil {
		return "", false
	}
	taken := s.rest[:span[1]]
	s.rest = s.rest[span[1]:]
	s.line += strings.Count(taken, "\n")
	return taken, true
}

func scan(text string) (settings []setting, err error) {
	switch {
	case len(text) > MaxSize:
		return nil, errors.New("it is larger than 64 KiB")
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return nil, errors.New("it is UTF-16; save it as UTF-8")
	}
	s := &scanner{rest: lineEnds.Replace(strings.TrimPrefix(text, "\ufeff")), line: 1}
	for s.take(gap); s.rest != ""; s.take(gap) {
		next, err := s.setting()
		if err != nil {
			err = cmp.Or(s.hiddenCause(), err)
		}
		if err == nil && slices.ContainsFunc(settings, func(other setting) bool { return other.key == next.key }) {
			err = fmt.Errorf("%s is set twice", next.key)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", next.line, err)
		}
		settings = append(settings, next)
	}
	return settings, nil
}

func (s *scanner) setting() (next setting, err error) {
	next.line = s.line
	head, found := s.take(keyAndSign)
	if !found {
		return next, errors.New("write KEY = VALUE, with no quotes around KEY; the file has no tables")
	}
	next.key = strings.TrimRight(head, " \t=")
	if _, isList := s.take(listStart); isList {
		next.value, err = s.list()
	} else {
		next.value, err = s.scalar()
	}
	if err != nil {
		return next, err
	}
	if _, hasEnded := s.take(restOfLine); !hasEnded {
		return next, errBadValue
	}
	return next, nil
}

// hiddenCause names what has stopped the scanner, if that is hard to see or no part of the settings. Else it returns nil.
func (s *scanner) hiddenCause() error {
	if match := oddSpace.FindStringSubmatch(s.rest); match != nil {
		return fmt.Errorf("it has a no-break space or an invisible character (%U); type the line again", []rune(match[1])[0])
	}
	if strings.HasPrefix(s.rest, "```") {
		return errors.New("a Markdown fence was copied along; take out the lines that begin with ```")
	}
	return nil
}

func (s *scanner) scalar() (value, error) {
	text, found := s.take(scalar)
	switch {
	case !found:
		return value{}, errBadValue
	case text[0] == '\'':
		return value{text: text[1 : len(text)-1], isQuoted: true}, nil
	case text[0] != '"':
		return value{text: text}, nil
	}
	unquoted, err := strconv.Unquote(text)
	if err != nil {
		return value{}, errors.New("write a backslash twice")
	}
	return value{text: unquoted, isQuoted: true, hasEscapes: strings.Contains(text, `\`)}, nil
}

func (s *scanner) list() (value, error) {
	list := value{isList: true}
	for mayGoOn := true; ; {
		s.take(gap)
		if _, hasEnded := s.take(listEnd); hasEnded {
			return list, nil
		}
		item, err := s.scalar()
		if err != nil || !mayGoOn {
			return list, errors.New("write the list with commas, as in [0, 1]")
		}
		list.items = append(list.items, item)
		s.take(gap)
		_, mayGoOn = s.take(comma)
	}
}
