package view

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/fleet/fleet/internal/report"
)

func FuzzHostText(f *testing.F) {
	for _, text := range []string{"\x1b]52;c;aGk=\a\x1b[2Ja\tb", "\x9b2J\u009b\u202e\r", "\x1bP+q\x1b\\", " =1+1", "x;\"@a"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		steers := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
		for _, shown := range []string{printable(text), stream{isTTY: true}.hostText(text)} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, steers) {
				t.Fatalf("a terminal gets %q", shown)
			}
		}

		var back string
		if encoded := report.Encode(text); json.Unmarshal(encoded, &back) != nil || back != string([]rune(text)) {
			t.Fatalf("the JSON is %q", encoded)
		}

		var row strings.Builder
		if err := csv.NewWriter(&row).WriteAll([][]string{{asText(text)}}); err != nil {
			t.Fatal(err)
		}
		for cell := range strings.SplitSeq(row.String(), ";") {
			cell = strings.TrimLeft(strings.TrimPrefix(cell, `"`), " \t")
			if strings.IndexAny(cell, "=+-@") == 0 {
				t.Fatalf("the row %q has a formula", row.String())
			}
		}
	})
}

func TestOneLongCellDoesNotPadEveryRow(t *testing.T) {
	tab := table{header: []string{"NAME", "STATE"}}
	tab.add(cell{text: strings.Repeat("n", 100_000)})
	for range 100 {
		tab.add(cell{text: "short"})
	}
	if size := len(tab.render(stream{})); size > 200_000 {
		t.Errorf("the table has %d bytes", size)
	}
}
