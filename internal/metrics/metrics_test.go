package metrics

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func describe(scalars []Scalar, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, s := range scalars {
		words = append(words, s.Name+"="+map[Kind]string{Text: "'", NonFinite: "!"}[s.Kind]+s.Text)
	}
	return strings.Join(words, " ")
}

func TestParse(t *testing.T) {
	var many strings.Builder
	for i := range mostScalars + 1 {
		fmt.Fprintf(&many, `"m%d": 1,`, i)
	}
	for text, want := range map[string]string{
		`{"loss": 1e-3, "best": true, "tag": "a b", "seed": 12345678901234567890}`: "loss=1e-3 best=true tag='a b seed=12345678901234567890",
		`{"a": NaN, "b": -Infinity, "c": inf, "d": "NaN \" nan", "e": -nan}`:       `a=!NaN b=!-Infinity c=!Infinity d='NaN " nan e=!NaN`,
		`{"val": {"loss": 1, "top": {"5": 2}, "all": [1, {"x": 2}]}, "no": null}`:  "val.loss=1 val.top.5=2",
		`{"a": 1, "b": 2, "a": 3}`:                                      "a=3 b=2",
		"\ufeff{\r\n\"a\": 1\r\n}\r\n":                                  "a=1",
		"\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00":                 "a=1",
		`{"log": "` + strings.Repeat("x", 999) + `", "a":1}`:            "a=1",
		strings.Repeat(`{"a":`, 5000) + "1" + strings.Repeat("}", 5000): "",
		"{}":          "",
		" \n":         "is empty",
		`{"a": 1, "b`: "is cut short",
		"[1, 2]":      `is not an object, such as {"loss": 0.3}`,
		"0.3":         `is not an object, such as {"loss": 0.3}`,
		"{\n'a': 1}": `is not JSON: line 2: invalid character '\'' looking for beginning of object key string; ` +
			"write it with a JSON library, such as Python's json",
		"{\"a\": 1}\n{\"a\": 2}":              "goes on after its first object; write it anew each time, and do not append",
		"{" + many.String() + `"z": 1}`:       "has more than 300 scalars; put a history in a list",
		strings.Repeat(" ", mostBytes) + "{}": "is larger than 1 MiB",
	} {
		if got := describe(Parse([]byte(text))); got != want {
			t.Errorf("%.80q gives %q, want %q", text, got, want)
		}
	}
}

func TestAFolderInPlaceOfTheFile(t *testing.T) {
	dir := t.TempDir()
	if got := describe(ReadIn(dir)); got != "" {
		t.Errorf("no file gives %q", got)
	}
	if err := os.Mkdir(filepath.Join(dir, FileName), 0o755); err != nil {
		t.Fatal(err)
	}
	if got := describe(ReadIn(dir)); got != errUnreadable.Error() {
		t.Errorf("a folder gives %q", got)
	}
}

func TestWhatIsNoNumberComesLastEitherWay(t *testing.T) {
	scalars, _ := Parse([]byte(`{"nan": NaN, "ten": 10, "word": "x", "quoted": "9.5", "inf": Infinity, "small": 1e-3, "minus": -2}`))
	scalars = append([]Scalar{{Name: "none"}}, scalars...)
	for descends, want := range map[bool]string{
		false: "minus small quoted ten inf word nan none", true: "inf ten quoted small minus word nan none",
	} {
		var names []string
		for _, s := range slices.SortedFunc(slices.Values(scalars), func(a, b Scalar) int { return Compare(a, b, descends) }) {
			names = append(names, s.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a": {"b": NaN, "c": [1]}, "d": "\u0000x", "e": -1.5e3}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		scalars, _ := Parse(data)
		for _, s := range scalars {
			if s.Kind == Number && !json.Valid([]byte(s.Text)) || len(scalars) > mostScalars {
				t.Errorf("%q gives %v", data, s)
			}
		}
	})
}
