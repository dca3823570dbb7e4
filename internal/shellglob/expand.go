package shellglob

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Expand returns the paths below dir that words name, as bash would with globstar: a part that is
// only ** stands for any number of folders. Wildcards match no hidden name, and ** follows no link.
// words are from Word, with spaces between them.
func Expand(dir, words string) []string {
	var found []string
	seen := map[string]bool{}
	for _, pattern := range patterns(words) {
		expand(dir, ".", strings.Split(pattern, "/"), func(name string) {
			if !seen[name] {
				seen[name] = true
				found = append(found, name)
			}
		})
	}
	return found
}

// patterns turns words into patterns for path.Match.
func patterns(words string) []string {
	var (
		all     []string
		pattern []byte
		quoted  bool
	)
	for i := 0; i < len(words); i++ {
		letter := words[i]
		switch {
		case letter == '\'':
			quoted = !quoted
		case quoted && strings.IndexByte(`\*?[`, letter) >= 0:
			pattern = append(pattern, '\\', letter)
		case quoted:
			pattern = append(pattern, letter)
		case letter == '\\' && i+1 < len(words): // a quote between two quoted parts
			i++
			pattern = append(pattern, words[i])
		case letter == '[':
			class, _, _ := strings.Cut(words[i+1:], "]")
			pattern = append(pattern, goClass(class)...)
			i += len(class) + 1
		case letter == ' ':
			all = append(all, string(pattern))
			pattern = nil
		default:
			pattern = append(pattern, letter)
		}
	}
	return slices.DeleteFunc(append(all, string(pattern)), func(pattern string) bool { return pattern == "" })
}

// goClass spells the inside of sh's [...] for path.Match, which takes no bare dash at either end.
func goClass(class string) string {
	opening := "["
	if rest, negated := strings.CutPrefix(class, "!"); negated {
		opening, class = "[^", rest
	}
	if inner := strings.Trim(class, "-"); inner != class {
		class = inner + `\-`
	}
	return opening + class + "]"
}

// expand calls found with each path that is base and then matches parts.
func expand(dir, base string, parts []string, found func(string)) {
	if len(parts) == 0 {
		if _, err := os.Stat(filepath.Join(dir, base)); err == nil {
			found(base)
		}
		return
	}
	part, rest := parts[0], parts[1:]
	if name, isPlain := literal(part); isPlain {
		expand(dir, path.Join(base, name), rest, found)
		return
	}
	isDeep := part == "**" && len(rest) > 0 // at the end it is *, since a folder counts with all below it
	if isDeep {
		expand(dir, base, rest, found)
	}
	entries, _ := os.ReadDir(filepath.Join(dir, base)) // what cannot be read matches nothing
	for _, entry := range entries {
		name := entry.Name()
		matches, _ := path.Match(part, name) // nor does a broken pattern
		switch {
		case !matches, name[0] == '.' && part[0] != '.':
		case !isDeep:
			expand(dir, path.Join(base, name), rest, found)
		case entry.IsDir():
			expand(dir, path.Join(base, name), parts, found)
		}
	}
}

// literal returns the one name that part matches, if it has no wildcard.
func literal(part string) (string, bool) {
	var name []byte
	for i := 0; i < len(part); i++ {
		if strings.IndexByte("*?[", part[i]) >= 0 {
			return "", false
		}
		if part[i] == '\\' && i+1 < len(part) {
			i++
		}
		name = append(name, part[i])
	}
	return string(name), true
}
