package keys

import (
	"strings"

	"golang.org/x/crypto/ssh"
)

// Authorized is the text of an authorized_keys file. Its methods keep every
// line that they are not asked to change, byte for byte.
type Authorized string

// A Line is a line of authorized_keys that lets a key in.
type Line struct {
	Options string // such as from="10.*",no-pty
	Key     string // as Text gives it
	Comment string
}

func parseLine(text string) (Line, bool) {
	key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return Line{}, false
	}
	return Line{strings.Join(options, ","), Text(key), comment}, true
}

// Find returns the first line for a key.
func (a Authorized) Find(key string) (Line, bool) {
	for text := range strings.Lines(string(a)) {
		if line, ok := parseLine(text); ok && line.Key == key {
			return line, true
		}
	}
	return Line{}, false
}

// With returns a with line at its end, unless the key is there already.
func (a Authorized) With(line Line) Authorized {
	if _, found := a.Find(line.Key); found {
		return a
	}
	if a != "" && !strings.HasSuffix(string(a), "\n") {
		a += "\n"
	}
	comment := strings.Join(strings.Fields(line.Comment), " ")
	return a + Authorized(strings.TrimSpace(line.Options+" "+line.Key+" "+comment)+"\n")
}

// Without returns a without the lines that unwanted picks.
func (a Authorized) Without(unwanted func(Line) bool) Authorized {
	var kept strings.Builder
	for text := range strings.Lines(string(a)) {
		if line, ok := parseLine(text); !ok || !unwanted(line) {
			kept.WriteString(text)
		}
	}
	return Authorized(kept.String())
}
