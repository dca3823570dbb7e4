package dotenv

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fleet/fleet/internal/hint"
)

var testHost = Host{"HOME": "/home/alice", "USER": "alice", "UID": "2001", "SCRATCH": "/scratch", "word": "the host's"}

func valuesOf(text string, host Host) (map[string]string, error) {
	file, err := Parse(".env", text)
	if err != nil {
		return nil, err
	}
	return New(host).Values(file, nil)
}

func TestTheValueOfA(t *testing.T) {
	t.Setenv("FROM_SHELL", "shell")
	t.Setenv("TMPDIR", "/laptop")
	for text, want := range map[string]string{
		`A="s3\$cret"`:                        "s3$cret",
		`A="top\nbottom"`:                     "top\nbottom",
		"A='one\nB=two'":                      "one\nB=two",
		`A='${B} $B \n'`:                      `${B} $B \n`,
		"export A=pa$word # note":             "pa$word",
		`A="pa$word"`:                         "pa$word",
		"B=b\nA=${B}pa$word$$x${NONE}":        "bpa$word$x",
		"A=${NONE:-pa$word}":                  "pa$word",
		"word=1\nA=pa$word":                   "pa1",
		"B=b\nA=$B/x${B:+y}${NONE:+z}":        "b/xy",
		"A=${HOME}/.cache":                    "/home/alice/.cache",
		"A=${HOME:-x}:${USER:+u}:$UID":        "/home/alice:u:2001",
		"A=${XDG_CACHE_HOME:-$HOME/.cache}":   "/home/alice/.cache",
		"A=$TMPDIR/x":                         "/x",
		"USER=db\nA=$USER":                    "alice",
		"DISPLAY=:1\nA=$DISPLAY":              ":1",
		"A=${SCRATCH}/x":                      "/scratch/x",
		"SCRATCH=/own\nA=${SCRATCH}/x":        "/own/x",
		"FROM_SHELL=file\nA=$FROM_SHELL":      "shell",
		"A=$B/x\nB=later":                     "later/x",
		"A=-a\nA=\"$A -b\"":                   "-a -b",
		"A=$A:/src":                           ":/src",
		"# it's \"odd\" ${\nA = two words \n": "two words",
	} {
		values, err := valuesOf(text, testHost)
		if err != nil || values["A"] != want {
			t.Errorf("%q: got %q and %v, want %q", text, values["A"], err, want)
		}
	}
}

func TestTypographyWithinAValueStays(t *testing.T) {
	for text, want := range map[string]string{
		`A="“a”"`: "“a”", "A=the “best” run": "the “best” run", "A='a\u00a0#b'": "a\u00a0#b", "A=\"\nB=“b”\n\"": "\nB=“b”\n",
		"# B=“b”\nA=1 # ＝\u00a0#": "1",
	} {
		if values, err := valuesOf(text, testHost); err != nil || values["A"] != want {
			t.Errorf("%q: got %q and %v, want %q", text, values["A"], err, want)
		}
	}
}

func TestABadLineIsNamedAndNotShown(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nB=\"hunter2\nC=3\n":                 "line 2: the quote that opens here is not closed",
		"A='x\ny'\n\nB='hunter2":                  "line 4: the quote that opens here is not closed",
		"A=\"hunter2\nB=\"x\"\n":                  "line 1: the quote that opens here is not closed",
		"A=\"hunter2\nB=\"x=1\"\n":                "line 1: the quote that opens here is not closed",
		`A="hunter2\"`:                            "line 1: the quote that opens here is not closed",
		"A=1\n\nTOKEN hunter2":                    "line 3: this is not NAME=VALUE",
		"A=1\n=hunter2":                           "line 2: this is not NAME=VALUE",
		"A=1\nhunter2/x+y==":                      "line 2: this is not NAME=VALUE",
		"A=1\nB=hunter2${":                        "line 2: a ${ is not closed",
		"A=1\nB=${NONE:?hunter2}":                 "line 2: NONE is required",
		"A=1\nB=“hunter2” # x":                    "line 2: a curly quote",
		"A=hunter2\u00a0# x":                      "line 1: a no-break space",
		"\u200bA=hunter2":                         "line 1: there is an invisible character",
		"A＝hunter2":                               "line 1: a full-width ＝",
		"A=1\nB=hunter2\xe4":                      "line 2: this is not UTF-8",
		"A\x00=\x001\x00\n\x00":                   "line 1: this is not UTF-8",
		"A=" + strings.Repeat("hunter2", 20_000):  "line 1: the value is longer",
		"A=x\n" + strings.Repeat("A=$A$A\n", 60):  "more than 32 MiB",
		"A=" + strings.Repeat("${hunter2:-", 100): "nested more than 32",
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := ReadJobEnv(path, ".env")
		if !hint.IsUsage(err) || hint.Of(err) == "" || !strings.HasPrefix(err.Error(), ".env, line ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		} else if strings.Contains(err.Error()+hint.Of(err), "hunter2") {
			t.Errorf("%.40q: the message shows the value: %v", text, err)
		}
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const text = "A=größe\n# note\nB=\"one\ntwo\"\nTMPDIR=$HOME/tmp\nHOME=/laptop\nCUDA_VISIBLE_DEVICES=0\nLAST='x'\n"
	want := []string{"A=größe", "B=one\ntwo", "LAST=x", "TMPDIR=/home/alice/tmp"}
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for form, saved := range map[string]string{
		"plain": text, "no last newline": strings.TrimSpace(text), "CRLF": windows, "CR": strings.ReplaceAll(text, "\n", "\r"),
		"BOM": "\ufeff" + windows, "UTF-16LE": little, "UTF-16BE": big,
	} {
		path := filepath.Join(t.TempDir(), ".env")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		env, err := ReadJobEnv(path, ".env")
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		if got, err := env.Entries(testHost); !slices.Equal(got, want) || !slices.Equal(env.HostNames, []string{"HOME"}) {
			t.Errorf("%s: got %q and %v, and it asks a host for %v", form, got, err, env.HostNames)
		}
	}
}

func TestInterpolate(t *testing.T) {
	t.Setenv("SHELLS", "caller")
	t.Setenv("UNREAD", "caller")
	t.Setenv("SSH_AUTH_SOCK", "/laptop")
	v := New(nil).Over(map[string]string{"FILES": "file", "SHELLS": "file", "EMPTY": ""})
	for text, want := range map[string]string{
		"$SHELLS/${FILES}":            "caller/file",
		"${NONE:-../a:b}":             "../a:b",
		"${EMPTY:-x}${EMPTY-y}":       "x",
		"${FILES:+${NONE:-in}}:/z":    "in:/z",
		"${NONE:+x}${FILES:?message}": "file",
		"$$UNREAD $ pa$word":          "$UNREAD $ pa",
		"$PWD/x $SSH_AUTH_SOCK":       "./x ",
	} {
		if got, err := v.Interpolate(text); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
	if !maps.Equal(v.Caller, map[string]string{"SHELLS": "caller"}) ||
		!maps.Equal(v.Unset, map[string]bool{"word": true, "SSH_AUTH_SOCK": true}) {
		t.Errorf("passed on %v, and unset are %v", v.Caller, v.Unset)
	}
	if _, err := New(testHost).Interpolate("${NONE:?see $USER}"); err == nil ||
		!strings.HasSuffix(err.Error(), "NONE is required, and has no value: see alice") {
		t.Errorf("a required variable: %v", err)
	}
}
