package hostset

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/syntax"
	"github.com/fleet/fleet/internal/textfile"
	"github.com/fleet/fleet/remote"
)

// A File is a plain list of hosts, an MPI hostfile or an Ansible inventory.
type File struct {
	Warnings []string

	names   []string
	groups  map[string][]string      // nil unless it is an inventory
	targets map[string]remote.Target // of the names that stand for something else, in lower case
}

// A hostLine is the words of a line that has any.
type hostLine struct {
	number int
	words  []string
}

var (
	// A word may hold quoted text and ranges, and has any spaces around its "=".
	hostWord     = regexp.MustCompile(`(?:\s*=\s*|"[^"]*"|'[^']*'|\[[^\[\]]*\]|[^\s\pZ])+`)
	sectionTitle = regexp.MustCompile(`^\[\s*([^\[\]:\s]+)(?::(\w+))?\s*\]$`)
	mpichCount   = regexp.MustCompile(`^([^:@]+):(\d{1,3})$`)
	onlyDigits   = regexp.MustCompile(`^\d+$`)
)

// ReadFile reads a file of hosts.
func ReadFile(path string) (*File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, textfile.Refuse(err, "correct the path after --hostfile")
	}
	file := &File{targets: map[string]remote.Target{}}
	if err := file.read(text); err != nil {
		return nil, hint.Usage(fmt.Errorf("%s: %w", path, err), "%s",
			cmp.Or(hint.Of(err), "write one host a line, as NAME, USER@NAME:PORT or NAME slots=8, or an Ansible inventory"))
	}
	if len(file.names) == 0 {
		return nil, hint.Usage(fmt.Errorf("%s names no host", path), "write one host a line")
	}
	for i, warning := range file.Warnings {
		file.Warnings[i] = path + ": " + warning
	}
	return file, nil
}

// splitHostLines keeps no line, so that a file with too many hosts costs little more memory than its text.
func splitHostLines(text string) iter.Seq[hostLine] {
	return func(yield func(hostLine) bool) {
		number := 0
		for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r", "\n"), "\n") {
			number++
			if words := wordsOf(line); len(words) > 0 && !yield(hostLine{number, words}) {
				return
			}
		}
	}
}

// wordsOf returns those before a comment.
func wordsOf(line string) (words []string) {
	for _, word := range hostWord.FindAllString(line, -1) {
		if word[0] == '#' || word[0] == ';' {
			break
		}
		if before, _, hasComment := strings.Cut(word, "#"); hasComment && !strings.Contains(before, "=") {
			return append(words, before)
		}
		words = append(words, word)
	}
	return words
}

// read tells the kind of the file from what it holds.
func (f *File) read(text string) error {
	lines := splitHostLines(text)
	isFirst := true
	for line := range lines {
		word := line.words[0]
		switch {
		case isFirst && syntax.Damage(word) != nil:
			return fmt.Errorf("line %d: %w", line.number, syntax.Damage(word))
		case isFirst && firstWordOfYAML.MatchString(word):
			return f.readYAMLInventory(text)
		case isOfInventory(line):
			return f.readInventory(lines)
		}
		isFirst = false
	}
	return f.readList(lines)
}

func isOfInventory(line hostLine) bool {
	return sectionTitle.MatchString(line.words[0]) ||
		slices.ContainsFunc(line.words[1:], func(word string) bool { return strings.HasPrefix(word, "ansible_") })
}

// cutSetting reads KEY=VALUE.
func cutSetting(word string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(word, "=")
	return strings.ToLower(strings.TrimSpace(key)), strings.Trim(strings.TrimSpace(value), `"'`), ok
}

func (f *File) readList(lines iter.Seq[hostLine]) error {
	for line := range lines {
		if err := f.readListLine(line.words); err != nil {
			return fmt.Errorf("line %d: %w", line.number, err)
		}
	}
	return nil
}

func (f *File) readListLine(words []string) error {
	set, port := []string{words[0]}, ""
	for _, word := range words[1:] {
		key, value, isSetting := cutSetting(word)
		switch {
		case key == "port":
			port = ":" + value
		case isSetting || onlyDigits.MatchString(word): // a count of slots, and the like
		case strings.HasSuffix(set[len(set)-1], ",") || word[0] == ',':
			set = append(set, word)
		default:
			// In some lists the second word is a login, and in others a second name of the host.
			return fmt.Errorf("it is not clear what %.40q after %.80s is", word, strings.Join(set, ""))
		}
	}
	for _, item := range Split(strings.Join(set, "")) {
		names, err := ExpandRanges(f.withoutCount(item) + port)
		if err == nil {
			err = f.addNames(names)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutCount drops MPICH's count of slots, which is written as a port is.
func (f *File) withoutCount(item string) string {
	const mostSlots = 256
	match := mpichCount.FindStringSubmatch(item)
	if match == nil {
		return item
	}
	if n, _ := strconv.Atoi(match[2]); n > mostSlots || n%100 == 22 {
		return item
	}
	if len(f.Warnings) == 0 {
		f.Warnings = append(f.Warnings,
			fmt.Sprintf("%s is read as a host with %s slots; for a port, write '%s port=%[2]s'", item, match[2], match[1]))
	}
	return match[1]
}

func (f *File) addNames(names []string) error {
	for _, name := range names {
		if _, err := remote.ParseTarget(name); err != nil {
			return err
		}
	}
	f.names = append(f.names, names...)
	if len(f.names) > MaxHosts {
		return errTooManyHosts
	}
	return nil
}

// Merge returns the sets and the groups that files add to include. A list adds
// its hosts. An inventory adds its groups, and its hosts only if include is empty.
func Merge(files []*File, include []string) (sets []string, groups Groups) {
	sets = slices.Clone(include)
	groups = Groups{}
	for _, file := range files {
		if file.groups == nil || len(include) == 0 {
			sets = append(sets, file.names...)
		}
		for name, members := range file.groups {
			groups[name] = append(groups[name], members...)
		}
	}
	return sets, groups
}

// Resolve gives each target the address, login and port that an inventory among files has for its name.
func Resolve(files []*File, targets []remote.Target) {
	addresses := map[string]remote.Target{}
	for _, file := range files {
		maps.Copy(addresses, file.targets)
	}
	for i, named := range targets {
		if address, ok := addresses[strings.ToLower(named.Host)]; ok {
			targets[i].Host = address.Host
			targets[i].User = cmp.Or(named.User, address.User)
			targets[i].Port = cmp.Or(named.Port, address.Port)
		}
	}
}
