package view

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// printable makes a host's text one line that cannot move the cursor. Of a line
// that redraws itself, as a progress bar does, the last state is kept.
func printable(text string) string {
	text = strings.TrimRight(text, "\r")
	text = text[strings.LastIndexByte(text, '\r')+1:]
	if strings.Contains(text, "\x1b") {
		text = ansi.Strip(text)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return '?'
		}
		return r
	}, text)
}

// Count returns "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func byteSize(n int64) string {
	size, unit := float64(n), 0
	for ; size >= 1000 && unit < 4; unit++ {
		size /= 1000
	}
	if unit == 0 {
		return fmt.Sprintf("%d B", n)
	}
	return fmt.Sprintf("%.1f %cB", size, " kMGT"[unit])
}

// foldNumbers returns 0,1,4-7, with each number at least width digits long.
func foldNumbers(numbers []int, width int) string {
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	var parts []string
	for i := 0; i < len(numbers); i++ {
		last := i
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := fmt.Sprintf("%0*d", width, numbers[i])
		if last > i+1 {
			part = fmt.Sprintf("%s-%0*d", part, width, numbers[last])
			i = last
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

var numberedName = regexp.MustCompile(`^([^\[\]:]*?)(\d{1,9})([^\d\[\]:]*(?::\d+)?)$`)

// FoldHosts returns names as a set with ranges, such as gpu[1-7],dgx.
func FoldHosts(names []string) string {
	type family struct {
		prefix, suffix string
		width          int // of numbers with zeros in front, else 0; -1 for a name without a number
	}
	padded := map[family]bool{}
	for _, name := range names {
		if m := numberedName.FindStringSubmatch(name); m != nil && len(m[2]) > 1 && m[2][0] == '0' {
			padded[family{m[1], m[3], len(m[2])}] = true
		}
	}
	var order []family
	members := map[family][]int{}
	for _, name := range names {
		f, number := family{prefix: name, width: -1}, 0
		if m := numberedName.FindStringSubmatch(name); m != nil {
			f = family{m[1], m[3], len(m[2])}
			if !padded[f] {
				f.width = 0
			}
			number, _ = strconv.Atoi(m[2]) // nine digits at most
		}
		if members[f] == nil {
			order = append(order, f)
		}
		members[f] = append(members[f], number)
	}
	parts := make([]string, len(order))
	for i, f := range order {
		numbers := foldNumbers(members[f], max(f.width, 0))
		switch {
		case f.width < 0:
			parts[i] = f.prefix
		case strings.ContainsAny(numbers, ",-"):
			parts[i] = f.prefix + "[" + numbers + "]" + f.suffix
		default:
			parts[i] = f.prefix + numbers + f.suffix
		}
	}
	return strings.Join(parts, ",")
}

func orDash(text string) string { return cmp.Or(text, "-") }

func tense(dryRun bool, did, would string) string {
	if dryRun {
		return "would " + would
	}
	return did
}

// shortPath returns path as seen from the working directory, if that is shorter.
func shortPath(path string) string {
	here, _ := os.Getwd() // without it, the whole path is shown
	if relative, err := filepath.Rel(here, path); err == nil && len(relative) < len(path) {
		return relative
	}
	return path
}
