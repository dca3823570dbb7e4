package lines

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLinesDoNotDependOnHowTheStreamIsCut(t *testing.T) {
	full := strings.Repeat("x", longest)
	text, want := "a\n\n"+full+"\n"+full+"y\nlast", []string{"a", "", full, full, "y", "last"}
	random := rand.New(rand.NewPCG(5, 6))
	for _, most := range []int{1, 100, longest, len(text)} {
		var got []string
		w := NewWriter(func(line string) { got = append(got, line) })
		for rest := text; rest != ""; {
			n, _ := w.Write([]byte(rest[:min(len(rest), 1+random.IntN(most))]))
			rest = rest[n:]
		}
		w.Flush()
		if !slices.Equal(got, want) {
			t.Errorf("in pieces of up to %d bytes: got %.10q", most, got)
		}
	}
}
