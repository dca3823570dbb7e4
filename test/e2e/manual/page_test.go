//go:build linux

package manual_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// A block is a file of the project if its first line names one.
	fileName = regexp.MustCompile(`^# (\S+\.\w+)\n`)
	// promptInManual is that of the laptop, of pdb, or of a shell on a card.
	promptInManual = regexp.MustCompile(`^(\$|\(Pdb\)|\(fleet GPU \d\) \S+\$)(?: |$)`)
	// varying is what differs from run to run: ids, figures and plurals.
	varying = regexp.MustCompile(`[0-9a-f]{4,}|[0-9][0-9.]*|s\b`)
)

// elision stands for lines that the manual leaves out.
const elision = "..."

// A step is a line that is typed after its prompt, and the output below it.
type step struct {
	prompt, typed string
	output        []string
}

func parseSteps(transcript string) (steps []step) {
	for line := range strings.Lines(transcript) {
		line = strings.TrimRight(line, " \n")
		if prompt := promptInManual.FindStringSubmatch(line); prompt != nil {
			steps = append(steps, step{prompt: prompt[1], typed: line[len(prompt[0]):]})
		} else if len(steps) > 0 {
			last := &steps[len(steps)-1]
			last.output = append(last.output, line)
		}
	}
	return steps
}

func (s step) String() string {
	return strings.Join(append([]string{s.prompt + " " + s.typed}, s.output...), "\n") + "\n"
}

func (s step) isElided() bool { return slices.Contains(s.output, elision) }

// shapes returns the lines without what varies, sorted, since tasks end in any order.
func shapes(lines []string) (all []string) {
	for _, line := range lines {
		if line != elision {
			all = append(all, strings.Join(strings.Fields(varying.ReplaceAllString(line, "")), " "))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// shows reports whether actual has all the output of s, and no error besides. It may have more, such as a word on a slow host.
func (s step) shows(actual step) bool {
	shown, seen := shapes(s.output), shapes(actual.output)
	isMissing := func(line string) bool { return !slices.Contains(seen, line) }
	isHiddenError := func(line string) bool {
		return strings.HasPrefix(line, "fleet: error") && !slices.Contains(shown, line)
	}
	return !slices.ContainsFunc(shown, isMissing) && !slices.ContainsFunc(seen, isHiddenError)
}

func readPage(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWhatCountsAsTheSameOutput(t *testing.T) {
	const output = "started run_3f2a on 2 hosts\nloss 0.25"
	for _, c := range []struct {
		shown, actual string
		want          bool
	}{
		{"started run_abcd  on 1 host\nloss 1.5", output, true},
		{"...\nloss 1.5", output, true},
		{"...\naccuracy 1.5", output, false},
		{output, output + "\nfleet: error: it broke", false},
	} {
		if got := parseSteps("$ fleet\n" + c.shown)[0].shows(parseSteps("$ fleet\n" + c.actual)[0]); got != c.want {
			t.Errorf("%q for %q: got %t", c.shown, c.actual, got)
		}
	}
}
