package dotenv

import (
	"fmt"
	"testing"
)

func TestInterpolateFindsPathsAndTheCallersVariables(t *testing.T) {
	t.Setenv("SHELLS", "caller")
	t.Setenv("UNREAD", "caller")
	t.Setenv("SSH_AUTH_SOCK", "/laptop")
	v := &Variables{File: map[string]string{"FILES": "file", "SHELLS": "file", "EMPTY": ""}, Caller: map[string]string{}}
	for text, want := range map[string]string{
		"$SHELLS/${FILES}":            "caller/file",
		"${NONE:-../a:b}":             "../a:b",
		"${EMPTY:-x}${EMPTY-y}":       "x",
		"${FILES:+${NONE:-in}}:/z":    "in:/z",
		"${NONE:+x}${FILES:?message}": "file",
		"$$UNREAD $ ${":               "$UNREAD $ ",
		"$PWD/x $SSH_AUTH_SOCK":       "./x ",
	} {
		if got := v.Interpolate(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if got := fmt.Sprint(v.CallerNames()); got != "[SHELLS]" {
		t.Errorf("passed on: %s", got)
	}
}

func TestOnlyDollarsThatNameNoVariableAreQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"A=pa$word # note":        "A='pa$word'",
		`export A="pa$word"`:      "A='pa$word'",
		"B=1\nA=x$B":              "",
		"A=$HOME/x":               "",
		"A=${NONE}":               "",
		"A=it's$word":             "",
		"A=\"one\nB=pa$word\n2\"": "",
	} {
		if want == "" {
			want = text
		}
		if _, got := New().Read(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestValuesOfSeveralLines(t *testing.T) {
	values, _ := New().Read("A=\"one\nB=two\"\nC='never closed")
	if got := fmt.Sprintf("%q", values); got != `map["A":"one\nB=two" "C":"never closed"]` {
		t.Errorf("got %s", got)
	}
}
