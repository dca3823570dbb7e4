// Package screen follows what a program prints to a terminal, so that another terminal can be
// brought to the same state, and this one back to how it was.
package screen

import (
	"bytes"
	"slices"
)

const (
	// keptBytes is how much of each of the two screens a replay has at least.
	keptBytes   = 256 << 10
	maxSettings = 100

	enterAlternate = "\x1b[?1049h\x1b[H\x1b[2J"
	leaveAlternate = "\x1b[?1049l"
	// resetDrawing undoes colours, line-drawing letters and a scrolling region, and leaves the cursor where it is.
	resetDrawing = "\x1b[0m\x1b(B\x1b7\x1b[r\x1b8"
)

// A Screen is the state of a terminal. The zero value is a fresh one.
type Screen struct {
	splitter
	main, alternate []byte
	isAlternate     bool
	settings        []setting // that differ from the default, oldest first
}

// Write takes what the program has printed. It never fails.
func (s *Screen) Write(output []byte) (int, error) {
	s.split(output, s.take)
	return len(output), nil
}

func (s *Screen) take(piece []byte) {
	if piece[0] != escape && piece[0] != bell {
		s.draw(piece)
		return
	}
	if string(piece) == "\x1bc" { // a full reset
		*s = Screen{splitter: s.splitter}
		return
	}
	settings := settingsOf(piece)
	for _, changed := range settings {
		s.set(changed)
	}
	if settings == nil && !isShownOnlyOnce(piece) {
		s.draw(piece)
	}
}

func (s *Screen) set(changed setting) {
	if changed.isAlternateScreen() {
		s.isAlternate, s.alternate = changed.set != changed.reset, nil
		return
	}
	s.settings = slices.DeleteFunc(s.settings, func(old setting) bool { return old.name == changed.name })
	if changed.set != changed.reset && len(s.settings) < maxSettings {
		s.settings = append(s.settings, changed)
	}
}

func (s *Screen) draw(piece []byte) {
	if s.isAlternate {
		s.alternate = appendWithin(s.alternate, piece)
	} else {
		s.main = appendWithin(s.main, piece)
	}
}

// appendWithin drops the oldest output, up to where a line or a sequence begins.
func appendWithin(kept, piece []byte) []byte {
	kept = append(kept, piece...)
	if len(kept) < 2*keptBytes {
		return kept
	}
	newest := kept[len(kept)-keptBytes:]
	return append(kept[:0], newest[max(bytes.IndexAny(newest, "\n\x1b"), 0):]...)
}

// IsAlternate reports whether a full-screen program is showing.
func (s *Screen) IsAlternate() bool { return s.isAlternate }

// IsWithinSequence reports whether anything else that is printed now would be taken as part of a sequence.
func (s *Screen) IsWithinSequence() bool { return len(s.unfinished) > 0 }

// Replay returns output that brings a fresh terminal to this state. The program's further output can follow it.
func (s *Screen) Replay() []byte {
	replay := bytes.Clone(s.main)
	if s.isAlternate {
		replay = slices.Concat(replay, []byte(enterAlternate), s.alternate)
	}
	for _, setting := range s.settings {
		replay = append(replay, setting.set...)
	}
	return append(replay, s.unfinished...)
}

// Reset returns output that leaves a terminal in this state fit for the user's own shell.
func (s *Screen) Reset() string {
	reset := ""
	for _, setting := range slices.Backward(s.settings) {
		reset += setting.reset
	}
	if s.isAlternate {
		reset += leaveAlternate
	}
	return reset + resetDrawing
}
