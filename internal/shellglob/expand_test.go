//go:build linux

package shellglob

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/sh"
)

func TestExpandAgreesWithBash(t *testing.T) {
	dir := t.TempDir()
	files := []string{
		"a.pt", "b.txt", ".h.pt", "x/c.pt", "x/y/z/d.pt", "x/.git/e.pt", "it's a/f.pt", "*", "[k]", `b\s`, "-", "é.pt", "two\nlines.pt",
	}
	for _, name := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	all := []string{sh.Quote("*"), sh.Quote("[k]") + " " + sh.Quote("absent"), PythonWord("[*]")}
	for _, pattern := range []string{
		"**/*.pt", "x/**/*.pt", "**/z", "**/y/**/d.pt", "*.pt", ".*.pt", "*/*", "a**", "?.pt", "[ab].*", "[!a].*", "[^a-b].pt", "[a-]", "it's a/*", `b\s`, "x",
	} {
		all = append(all, Word(pattern))
	}
	for _, words := range all {
		bash := exec.Command("bash", "-O", "globstar", "-c", `for f in `+words+`; do [ ! -e "$f" ] || printf '%s\0' "$f"; done`)
		bash.Dir, bash.Env = dir, []string{"LC_ALL=C.UTF-8"}
		out, err := bash.Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("bash finds nothing for %s: %v", words, err)
		}
		want := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
		got := Expand(dir, words+" ")
		slices.Sort(want)
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
}

func TestTwoStarsFollowNoLink(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.pt"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(".", filepath.Join(dir, "loop")); err != nil {
		t.Fatal(err)
	}
	if got := Expand(dir, Word("**/*.pt")); !slices.Equal(got, []string{"a.pt"}) {
		t.Errorf("got %q", got)
	}
}
