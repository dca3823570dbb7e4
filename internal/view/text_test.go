package view

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/config"
)

func TestFoldHosts(t *testing.T) {
	for names, want := range map[string]string{
		"gpu1 gpu2 gpu3 gpu7 dgx": "gpu[1-3,7],dgx",
		"gpu08 gpu09 gpu10":       "gpu[08-10]",
		"gpu9 gpu10 gpu11":        "gpu[9-11]",
		"a@n1.lab:22 a@n2.lab:22": "a@n[1,2].lab:22",
		"gpu1":                    "gpu1",
	} {
		if got := FoldHosts(strings.Fields(names)); got != want {
			t.Errorf("%s: got %s, want %s", names, got, want)
		}
	}
}

func TestAFoldedSetNamesTheSameHosts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	forms := []string{"gpu%d", "gpu%02d", "gpu%03d", "r1n%d.lab", "ann@n%d:2222", "10.0.0.%d", "host:%d1"}
	for range 500 {
		var names []string
		for range 1 + random.IntN(30) {
			names = append(names, fmt.Sprintf(forms[random.IntN(len(forms))], 1+random.IntN(14)))
		}
		slices.Sort(names)
		names = slices.Compact(names)
		folded := FoldHosts(names)
		targets, err := new(config.Config).Select([]string{folded}, nil)
		var got []string
		for _, target := range targets {
			got = append(got, target.Name)
		}
		slices.Sort(got)
		if !slices.Equal(got, names) {
			t.Fatalf("%v folds to %s, which names %v (%v)", names, folded, got, err)
		}
	}
}

func TestPrintableCannotMoveTheCursor(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[2J\x1b]0;title\aname": "name",
		"10%\r50%\r100%\r":          "100%",
		"a\nb\tc\bd\u009be\u202ef":  "a b c?d?e?f",
		"größe 模型":                  "größe 模型",
	} {
		if got := printable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
