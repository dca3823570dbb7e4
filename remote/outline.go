package remote

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// An outline is just enough of the ssh config to tell which hosts get the same
// lines from it. What those lines mean is left to ssh.
type outline struct {
	files  []string
	states []fs.FileInfo
	blocks []block
}

// A block is a Host or Match line, or the start of a file, and the lines below it.
type block struct {
	isHost    bool
	patterns  []string // of a Match, all its words: any may be a pattern
	text      string   // without the values of HostName and the patterns of Host
	hostNames []string
	// controlPaths are as written, since ssh -G fills in their tokens.
	controlPaths []string
}

// readOutline returns nil for a config that may treat hosts apart in ways that its text does not show.
func readOutline(files []string) *outline {
	o := &outline{files: files}
	for _, file := range files {
		state, err := os.Stat(file)
		if err != nil || !state.Mode().IsRegular() && file != os.DevNull {
			return nil
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return nil
		}
		o.states, o.blocks = append(o.states, state), append(o.blocks, block{text: file + "\n"})
		for line := range strings.Lines(string(text)) {
			if !o.add(strings.Trim(line, " \t\r\n")) {
				return nil
			}
		}
	}
	return o
}

func (o *outline) add(line string) (understood bool) {
	if line == "" || line[0] == '#' {
		return true
	}
	end := strings.IndexAny(line+" ", " \t=")
	keyword, value := strings.ToLower(line[:end]), strings.TrimLeft(line[end:], " \t=")
	last := &o.blocks[len(o.blocks)-1]
	switch keyword {
	case "host":
		o.blocks = append(o.blocks, block{isHost: true, patterns: strings.Fields(value)})
		return arePlainWords(value)
	case "match":
		words := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune(" \t,=!", r) })
		o.blocks = append(o.blocks, block{patterns: words, text: line + "\n"})
		return arePlainWords(value) && !slices.Contains(words, "exec")
	case "hostname":
		last.hostNames, last.text = append(last.hostNames, value), last.text+"hostname\n"
		return true
	case "controlpath":
		last.controlPaths = append(last.controlPaths, strings.Trim(value, `"`))
	}
	last.text += line + "\n"
	switch keyword {
	case "include":
		return !strings.Contains(value, "%")
	case "canonicalizehostname":
		return strings.EqualFold(value, "no")
	}
	return keyword != "" && arePlainWords(keyword)
}

// arePlainWords rules out all that ssh and path.Match could split or read differently.
func arePlainWords(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' || strings.ContainsRune(`"'\[`, r) })
}

// isCurrent reports whether the files are as they were read.
func (o *outline) isCurrent() bool {
	for i, file := range o.files {
		then := o.states[i]
		if now, err := os.Stat(file); err != nil || !os.SameFile(now, then) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()) {
			return false
		}
	}
	return true
}

// A placement is where a host stands in the config.
type placement struct {
	lines        string // equal for hosts that the config treats alike
	hostname     string
	controlPaths []string
}

// place fails for a host whose name ssh might rewrite, or that several HostName lines could give.
func (o *outline) place(alias string) (p placement, ok bool) {
	var hostNames []string
	for _, b := range o.blocks {
		if hits := b.hits(alias); !b.isHost || hits != "" && !strings.Contains(hits, "!") {
			hostNames, p.controlPaths = append(hostNames, b.hostNames...), append(p.controlPaths, b.controlPaths...)
		}
	}
	p.hostname = strings.ReplaceAll(cmp.Or(append(hostNames, alias)...), "%h", alias)
	if len(hostNames) > 1 || !isPlainName(alias) || !isPlainName(p.hostname) {
		return p, false
	}
	var lines strings.Builder
	fmt.Fprintln(&lines, p.hostname == alias)
	for _, b := range o.blocks {
		// Match, and every Host line in a final pass, see the HostName.
		if byAlias, byHostname := b.hits(alias), b.hits(p.hostname); !b.isHost || byAlias+byHostname != "" {
			fmt.Fprintf(&lines, "\x00%s/%s\n%s", byAlias, byHostname, b.text)
		}
	}
	p.lines = lines.String()
	return p, true
}

// hits has a mark for each pattern that matches: its place in a Match, and its sign in a Host line.
func (b *block) hits(name string) (marks string) {
	sign := "+"
	for i, pattern := range b.patterns {
		if pattern[0] == '#' {
			sign = "#" // a comment, but more patterns to ssh before 8.7
		}
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches, _ := path.Match(pattern, name); !matches {
			continue
		}
		switch {
		case !b.isHost:
			marks += fmt.Sprint(i, ",")
		case negated:
			marks += sign + "!"
		default:
			marks += sign
		}
	}
	return marks
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9._-]*$`)

// isPlainName leaves out capitals, and addresses in the odd forms that ssh respells.
func isPlainName(name string) bool {
	address, err := netip.ParseAddr(name)
	return err == nil && address.Is4() || plainName.MatchString(name)
}
