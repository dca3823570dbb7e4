package run

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

var (
	interpreter = regexp.MustCompile(`^(python[\d.]*|bash|sh|env|uv|run|torchrun|accelerate|launch|exec|-.*|.*=.*)$`)
	notInNames  = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// programOf returns the word that best names a command: train, for python -u train.py.
func programOf(command []string) string {
	const wordsRead, longestName = 6, 24
	if len(command) == 1 {
		command = strings.Fields(command[0])
	}
	for _, word := range command[:min(len(command), wordsRead)] {
		base := path.Base(word)
		if interpreter.MatchString(word) || interpreter.MatchString(base) {
			continue
		}
		name := notInNames.ReplaceAllString(strings.TrimSuffix(base, path.Ext(base)), " ")
		if len(name) <= longestName && len(strings.Fields(name)) == 1 {
			return strings.TrimSpace(name)
		}
		break
	}
	return "job"
}

// argv returns a command as a container takes it.
func argv(command []string) []string {
	if len(command) == 1 && strings.ContainsAny(command[0], " \t\n;|&<>()$`\\\"'*?[~=#") {
		return []string{"sh", "-c", command[0]}
	}
	return command
}

// localFileIn returns a word of a command that names a file from the local folder dir, or "".
func localFileIn(command []string, dir string) string {
	if len(command) == 1 {
		command = strings.FieldsFunc(command[0], func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`;&|<>()'"`, c) })
	}
	for _, word := range command {
		if _, value, isFlag := strings.Cut(word, "="); isFlag {
			word = value
		}
		if path.IsAbs(word) || !strings.ContainsAny(word, "./") { // a plain word may name a file by chance
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, word)); err == nil && info.Mode().IsRegular() {
			return word
		}
	}
	return ""
}
