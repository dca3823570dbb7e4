package view

import (
	"context"
	"io"
	"os"
	"strings"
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

// A leaveKeys finds Enter, ~ and . among what is typed, as ssh does. A paste comes in larger reads, and so never matches.
type leaveKeys struct {
	isMidLine, holdsTilde bool
}

// filter returns what of one read goes to the job.
func (l *leaveKeys) filter(read string) (keys string, leaves bool) {
	if l.holdsTilde {
		read = "~" + read
	}
	switch {
	case !l.isMidLine && read == "~.":
		return "", true
	case !l.isMidLine && read == "~":
		l.holdsTilde = true
		return "", false
	}
	l.holdsTilde = false
	l.isMidLine = !strings.HasSuffix(read, "\r") && !strings.HasSuffix(read, "\n")
	return read, false
}

// passKeys writes what is typed until ctx ends, and reports whether the user has asked to leave.
// It reads on while a write is stuck on a dead link, so that leaving always works.
func passKeys(ctx context.Context, to io.Writer) (leaves bool) {
	const mostWaiting = 4096
	waiting := make(chan string, mostWaiting)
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
