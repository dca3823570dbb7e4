package screen

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func shown(pieces ...string) *Screen {
	var s Screen
	for _, piece := range pieces {
		_, _ = s.Write([]byte(piece))
	}
	return &s
}

func TestReplay(t *testing.T) {
	for name, test := range map[string]struct{ output, replay string }{
		"text and colours":           {"a\x1b[31mb\x1b[0m\r\n", "a\x1b[31mb\x1b[0m\r\n"},
		"questions are not repeated": {"a\x1b[6n\x1b[c\x1b[>c\x1b]11;?\a\x1bP+q544e\x1b\\\x1b[?2026$pb", "ab"},
		"nor the bell or clipboard":  {"a\a\x1b]52;c;aGk=\ab", "ab"},
		"links are":                  {"\x1b]8;;file:///a\x1b\\a", "\x1b]8;;file:///a\x1b\\a"},
		"an editor that has ended":   {"$ vi\x1b[?1049h\x1b[?1000htext\x1b[?1000l\x1b[?1049l$ ", "$ vi$ "},
		"one that runs":              {"$ vi\x1b[?1049h\x1b[?1;1000htext", "$ vi" + enterAlternate + "text\x1b[?1h\x1b[?1000h"},
		"a full reset":               {"\x1b[?25lold\x1bcnew", "new"},
		"half a sequence":            {"a\x1b[3", "a\x1b[3"},
	} {
		if got := string(shown(test.output).Replay()); got != test.replay {
			t.Errorf("%s: got %q, want %q", name, got, test.replay)
		}
	}
}

func TestResetUndoesWhatIsSet(t *testing.T) {
	s := shown("\x1b[?1049h\x1b[?25l\x1b[?1002;1006h\x1b[?2004h\x1b[?2004l\x1b=\x1b[5 q")
	want := "\x1b[0 q\x1b>\x1b[?1006l\x1b[?1002l\x1b[?25h" + leaveAlternate + resetDrawing
	if got := s.Reset(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhereOutputIsCutDoesNotMatter(t *testing.T) {
	parts := []string{"text ", "\r\n", "\x1b[1;32m", "\x1b[?1049h", "\x1b[?1049l", "\x1b[?25l", "\x1b]0;title\x1b\\", "\x1b[6n", "\a", "\x1b", "é"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		output := ""
		for range 20 {
			output += parts[random.IntN(len(parts))]
		}
		cut := random.IntN(len(output))
		whole, inTwo := shown(output), shown(output[:cut], output[cut:])
		if string(whole.Replay()) != string(inTwo.Replay()) || whole.Reset() != inTwo.Reset() {
			t.Fatalf("%q cut at %d gives %q, and whole %q", output, cut, inTwo.Replay(), whole.Replay())
		}
	}
}

func TestOnlyTheEndOfLongOutputIsKept(t *testing.T) {
	s := shown("\x1b]0;a title that never ends")
	for range 1000 {
		_, _ = s.Write([]byte(strings.Repeat("a line of output\n", 100)))
	}
	_, _ = s.Write([]byte("(Pdb) "))
	if replay := string(s.Replay()); len(replay) > 2*keptBytes || !strings.HasSuffix(replay, "output\n(Pdb) ") {
		t.Errorf("the replay has %d bytes, and ends in %q", len(replay), replay[len(replay)-20:])
	}
}
