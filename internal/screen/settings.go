package screen

import (
	"regexp"
	"strings"
)

// A setting is a mode of the terminal that outlasts what is printed, such as mouse reports.
type setting struct {
	name       string
	set, reset string // sequences
}

var (
	privateModes = regexp.MustCompile(`^\x1b\[\?([\d;]+)([hl])$`)

	otherSettings = []struct {
		pattern     *regexp.Regexp
		name, reset string
	}{
		{regexp.MustCompile(`^\x1b[=>]$`), "keypad", "\x1b>"},
		{regexp.MustCompile(`^\x1b\[>4(;\d*)?m$`), "modified keys", "\x1b[>4m"},
		{regexp.MustCompile(`^\x1b\[[<>]\d*u$`), "keyboard protocol", "\x1b[<u"},
		{regexp.MustCompile(`^\x1b\[\d* q$`), "cursor shape", "\x1b[0 q"},
	}
)

// settingsOf returns what a sequence sets, or nil.
func settingsOf(sequence []byte) (settings []setting) {
	const wrapsLines, showsCursor = "7", "25"
	if match := privateModes.FindSubmatch(sequence); match != nil {
		for mode := range strings.SplitSeq(string(match[1]), ";") {
			reset := "l"
			if mode == wrapsLines || mode == showsCursor {
				reset = "h"
			}
			settings = append(settings, setting{name: mode, set: "\x1b[?" + mode + string(match[2]), reset: "\x1b[?" + mode + reset})
		}
		return settings
	}
	for _, other := range otherSettings {
		if other.pattern.Match(sequence) {
			return []setting{{name: other.name, set: string(sequence), reset: other.reset}}
		}
	}
	return nil
}

func (s setting) isAlternateScreen() bool {
	return s.name == "1049" || s.name == "1047" || s.name == "47"
}
