package sshconfig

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

// A configIndex is just enough of the ssh config to tell which hosts get the same
// lines from it. What those lines mean is left to ssh.
type configIndex struct {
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

// readIndex returns nil for a config that may treat hosts apart in ways that its text does not show.
func readIndex(files []string) *configIndex {
	x := &configIndex{files: files}
	for _, file := range files {
		state, err := os.Stat(file)
		if err != nil || !state.Mode().IsRegular() && file != os.DevNull {
			return nil
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return nil
		}
		x.states = append(x.states, state)
		x.blocks = append(x.blocks, block{text: file + "\n"})
		for line := range strings.Lines(string(text)) {
			if !x.add(strings.Trim(line, " \t\r\n")) {
				return nil
			}
		}
	}
	return x
}

func (x *configIndex) add(line string) (understood bool) {
	if line == "" || line[0] == '#' {
		return true
	}
	end := strings.IndexAny(line+" ", " \t=")
	keyword, value := strings.ToLower(line[:end]), strings.TrimLeft(line[end:], " \t=")
	last := &x.blocks[len(x.blocks)-1]
	switch keyword {
	case "host":
		x.blocks = append(x.blocks, block{isHost: true, patterns: strings.Fields(value)})
		return arePlainWords(value)
	case "match":
		words := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune(" \t,=!", r) })
		x.blocks = append(x.blocks, block{patterns: words, text: line + "\n"})
		return arePlainWords(value) && !slices.Contains(words, "exec")
	case "hostname":
		last.hostNames = append(last.hostNames, value)
		last.text += "hostname\n"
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
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' || r > '~' || strings.ContainsRune(`"'\[`, r)
	})
}

// isCurrent reports whether the files are as they were read.
func (x *configIndex) isCurrent() bool {
	for i, file := range x.files {
		then := x.states[i]
		now, err := os.Stat(file)
		if err != nil || !os.SameFile(now, then) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()) {
			return false
		}
	}
	return true
}

// hostLines are the lines of the config that apply to a host.
type hostLines struct {
	lines        string // equal for hosts that the config treats alike
	hostname     string
	controlPaths []string
}

// linesFor fails for a host whose name ssh might rewrite, or that several HostName lines could give.
func (x *configIndex) linesFor(alias string) (host hostLines, ok bool) {
	var hostNames []string
	for _, b := range x.blocks {
		hits := b.hits(alias)
		if !b.isHost || hits != "" && !strings.Contains(hits, "!") {
			hostNames = append(hostNames, b.hostNames...)
			host.controlPaths = append(host.controlPaths, b.controlPaths...)
		}
	}
	host.hostname = strings.ReplaceAll(cmp.Or(append(hostNames, alias)...), "%h", alias)
	if len(hostNames) > 1 || !isPlainName(alias) || !isPlainName(host.hostname) {
		return host, false
	}
	var lines strings.Builder
	fmt.Fprintln(&lines, host.hostname == alias)
	for _, b := range x.blocks {
		// Match, and every Host line in a final pass, see the HostName.
		byAlias, byHostname := b.hits(alias), b.hits(host.hostname)
		if !b.isHost || byAlias+byHostname != "" {
			fmt.Fprintf(&lines, "\x00%s/%s\n%s", byAlias, byHostname, b.text)
		}
	}
	host.lines = lines.String()
	return host, true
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
