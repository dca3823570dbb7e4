package screen

import (
	"bytes"
	"regexp"
)

const (
	escape = 0x1b
	bell   = 0x07
	// longestSequence keeps one that never ends from holding back all later output.
	longestSequence = 64 << 10
)

// A splitter cuts a program's output into plain text and whole escape sequences.
type splitter struct {
	unfinished []byte
}

func (s *splitter) split(output []byte, take func(piece []byte)) {
	rest := append(s.unfinished, output...)
	for len(rest) > 0 {
		length := firstPiece(rest)
		if length == 0 && len(rest) < longestSequence {
			break
		}
		if length > 0 {
			take(rest[:length])
		}
		rest = rest[max(length, 1):]
	}
	s.unfinished = bytes.Clone(rest)
}

// firstPiece returns the length of the text or the sequence that output begins with; 0 if that is unfinished.
func firstPiece(output []byte) int {
	special := bytes.IndexAny(output, "\x1b\a")
	switch {
	case special < 0:
		return len(output)
	case special > 0:
		return special
	case output[0] == bell:
		return 1
	case len(output) == 1:
		return 0
	}
	switch output[1] {
	case '[':
		return untilFinalByte(output, 2, '@')
	case ']', 'P', 'X', '^', '_':
		return untilTerminator(output)
	}
	return untilFinalByte(output, 1, '0')
}

func untilFinalByte(output []byte, from int, lowestFinal byte) int {
	for i := from; i < len(output); i++ {
		switch {
		case output[i] < ' ': // it was broken off
			return i
		case output[i] >= lowestFinal:
			return i + 1
		}
	}
	return 0
}

func untilTerminator(output []byte) int {
	end := 2 + bytes.IndexAny(output[2:], "\x1b\a")
	switch {
	case end < 2:
		return 0
	case output[end] == bell:
		return end + 1
	case end+1 == len(output):
		return 0
	case output[end+1] == '\\':
		return end + 2
	}
	return end
}

// onlyOnce matches what must not be shown a second time: questions, whose answers would be typed into the
// program; strings for the clipboard, the title or the palette; the bell; and the erasing of the scrollback.
var onlyOnce = regexp.MustCompile(`^(\a|\x1b(Z|[\]PX^_]|\[([^a-zA-Z]*[cntx]|.*\$[pw]|>\d*q|\?.*[umS]|3J)$))`)

func isShownOnlyOnce(piece []byte) bool {
	isLink := bytes.HasPrefix(piece, []byte("\x1b]8;"))
	return !isLink && onlyOnce.Match(piece)
}
