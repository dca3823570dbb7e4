package view

import (
	"context"
	"io"
	"os"
	"regexp"
	"sync"
)

// typed has what is read from stdin. One reader serves the whole process, since a read of a terminal cannot be called off.
var typed = sync.OnceValue(func() <-chan string {
	reads := make(chan string)
	go func() {
		defer close(reads)
		keys := make([]byte, 32<<10)
		for {
			n, err := os.Stdin.Read(keys)
			if err != nil {
				return
			}
			reads <- string(keys[:n])
		}
	}()
	return reads
})

// longestTyping is the most that a person types between two reads. More is a paste, and is passed on as it is.
const longestTyping = 8

// A leaveKeys finds Enter, ~ and . among what is typed, as ssh does.
type leaveKeys struct {
	isMidLine, holdsTilde bool
}

// terminalReport matches what a terminal sends of its own accord: the cursor's place, as a shell asks for at each prompt, or the focus.
var terminalReport = regexp.MustCompile(`\x1b\[[\d;?>]*[RcnIO]`)

// filter returns what of one read goes to the job.
func (l *leaveKeys) filter(read string) (keys string, leaves bool) {
	for read != "" && !leaves {
		report := terminalReport.FindStringIndex(read)
		if report == nil {
			report = []int{len(read), len(read)}
		}
		var passed string
		passed, leaves = l.filterKeys(read[:report[0]])
		keys += passed + read[report[0]:report[1]]
		read = read[report[1]:]
	}
	return keys, leaves
}

func (l *leaveKeys) filterKeys(read string) (keys string, leaves bool) {
	var passed []byte
	for _, key := range []byte(read) {
		if l.holdsTilde && key == '.' {
			return string(passed), true
		}
		if l.holdsTilde {
			passed = append(passed, '~')
		}
		l.holdsTilde = key == '~' && !l.isMidLine && len(read) <= longestTyping
		l.isMidLine = key != '\r' && key != '\n'
		if !l.holdsTilde {
			passed = append(passed, key)
		}
	}
	return string(passed), false
}

// passKeys writes what is typed until ctx ends, and reports whether the user has asked to leave.
// It reads on while a write is stuck on a dead link, so that leaving always works.
func passKeys(ctx context.Context, to io.Writer) (leaves bool) {
	const maxWaiting = 4096
	waiting := make(chan string, maxWaiting)
	defer close(waiting)
	go func() {
		for keys := range waiting {
			_, _ = io.WriteString(to, keys) // fails only once nobody reads any more
		}
	}()
	var escape leaveKeys
	for {
		select {
		case <-ctx.Done():
			return false
		case read, isOpen := <-typed():
			keys, leaves := escape.filter(read)
			if leaves || !isOpen {
				return true
			}
			select {
			case waiting <- keys:
			case <-ctx.Done():
			}
		}
	}
}
