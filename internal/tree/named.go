package tree

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
)

// namedPaths are the patterns, from the tree's root, by which the user asks for what would stay private.
type namedPaths []string

// namesSomething is false of a pattern such as src/*, which takes whatever is there.
func namesSomething(pattern string) bool { return strings.Trim(path.Base(pattern), "*?./") != "" }

// add takes a pattern that starts at dir.
func (n *namedPaths) add(dir, pattern string) {
	if namesSomething(pattern) {
		*n = append(*n, path.Join(dir, pattern))
	}
}

// addExceptions takes the "!" lines of an ignore file in dir.
func (n *namedPaths) addExceptions(dir string, ignored *patternmatcher.PatternMatcher) {
	for _, pattern := range ignored.Patterns() {
		if pattern.Exclusion() {
			n.add(dir, filepath.ToSlash(pattern.String()))
		}
	}
}

var (
	continuation = regexp.MustCompile(`\\[ \t]*\n([ \t]*(#.*)?\n)*`)
	copyLine     = regexp.MustCompile(`(?im)^[ \t]*(?:COPY|ADD)[ \t]+(.*)`)
	mountSource  = regexp.MustCompile(`--mount=(?:\S*,)?(?:source|src)=([^\s,]+)`)
)

// addSources takes what a Dockerfile copies or mounts from its context, dir.
func (n *namedPaths) addSources(dir, dockerfile string) {
	dockerfile = continuation.ReplaceAllString(dockerfile, " ")
	for _, match := range mountSource.FindAllStringSubmatch(dockerfile, -1) {
		n.add(dir, match[1])
	}
	for _, match := range copyLine.FindAllStringSubmatch(dockerfile, -1) {
		words := strings.Fields(strings.NewReplacer(`["`, " ", `"]`, " ", `",`, " ", `"`, " ").Replace(match[1]))
		if len(words) < 2 || strings.Contains(match[1], "--from=") {
			continue
		}
		for _, word := range words[:len(words)-1] {
			// A glob such as *rc or .git* is seldom meant for the secrets that it also matches.
			isVague := strings.ContainsAny(path.Base(word), "*?[") && !strings.Contains(path.Base(word), ".env")
			if !strings.HasPrefix(word, "--") && !isVague {
				n.add(dir, word)
			}
		}
	}
}

// has reports whether a pattern matches name itself, and not only a folder above it.
func (n namedPaths) has(name string) bool {
	return slices.ContainsFunc(n, func(pattern string) bool { return matchParts(strings.Split(pattern, "/"), strings.Split(name, "/")) })
}

// hasBelow reports whether a pattern spells out a path within the folder name.
func (n namedPaths) hasBelow(name string) bool {
	return slices.ContainsFunc(n, func(pattern string) bool { return strings.HasPrefix(pattern, name+"/") })
}

func matchParts(pattern, name []string) bool {
	if len(pattern) == 0 || len(name) == 0 {
		return len(pattern) == len(name)
	}
	if pattern[0] == "**" {
		return matchParts(pattern[1:], name) || matchParts(pattern, name[1:])
	}
	matches, _ := path.Match(pattern[0], name[0]) // a broken pattern names nothing
	return matches && matchParts(pattern[1:], name[1:])
}
