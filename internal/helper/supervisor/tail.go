//go:build linux

package supervisor

import "strings"

const (
	maxTail     = 64 << 10
	maxLineSize = 400
)

// A Tail keeps the end of what is written to it.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-maxTail, 0):]
	return len(p), nil
}

// LastLines returns the end of a program's output, short enough for a message.
func LastLines(output string, count int) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	lines = lines[max(len(lines)-count, 0):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), maxLineSize)]
	}
	return strings.Join(lines, "\n")
}
