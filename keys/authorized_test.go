package keys_test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/keys"
)

func seededKey(t *testing.T, seed string) string {
	t.Helper()
	key, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, ed25519.SeedSize))).Public())
	if err != nil {
		t.Fatal(err)
	}
	return keys.Text(key)
}

func TestAuthorizedChangesOnlyTheLinesOfTheKey(t *testing.T) {
	ours, other := seededKey(t, "a"), seededKey(t, "b")
	mentions := keys.Authorized("# " + ours + "\n" + other + " was " + ours + "\r\n\n" +
		`command="echo ` + ours + `" ` + other + "\n\xff junk\n")
	if _, found := mentions.Find(ours); found {
		t.Error("a key in a comment or an option counts as listed")
	}
	withTab := "  " + strings.Replace(ours, " ", "\t", 1) + "\n"
	for _, line := range []string{ours, ours + " me\r\n", withTab, `from="a b",no-pty ` + ours + " me\n"} {
		text := keys.Authorized(ours+" twice\n") + mentions + keys.Authorized(line)
		if got := text.Without(func(l keys.Line) bool { return l.Key == ours }); got != mentions {
			t.Errorf("without %q: %q", line, got)
		}
		text = mentions + keys.Authorized(line)
		if text.With(keys.Line{Key: ours}) != text {
			t.Errorf("%q is added again", line)
		}
	}
	got := keys.Authorized(other).With(keys.Line{Options: "no-pty", Key: ours, Comment: "two\nlines"})
	if want := other + "\nno-pty " + ours + " two lines\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
