//go:build linux

package prepare

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestAPrivateKeyIsFoundInPiecesOfAnySize(t *testing.T) {
	for _, options := range []string{"-t ed25519", "-t rsa -b 2048", "-t rsa -b 2048 -m PEM"} {
		file := path.Join(t.TempDir(), "id")
		keygen := exec.CommandContext(t.Context(), "ssh-keygen", append(strings.Fields(options), "-q", "-N", "", "-f", file)...)
		if out, err := keygen.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		key, err := readKey(t.Context(), file)
		if err != nil {
			t.Fatal(err)
		}
		for text, holdsKey := range map[string]bool{
			"header\x00" + key.private:                           true,
			strings.ReplaceAll(key.private, "\n", `\n`):          true,
			"AAAA" + strings.ReplaceAll(key.private, "\n", ""):   true,
			key.public + strings.Split(key.private, "\n")[0]:     false,
			strings.ToLower(key.private) + "\n" + key.public[8:]: false,
		} {
			for _, size := range []int{1, 63, 1 << 16} {
				search := newKeySearch(key)
				for piece := range slices.Chunk([]byte(text), size) {
					_, _ = search.Write(piece)
				}
				if search.found != holdsKey {
					t.Errorf("%s, in pieces of %d: found is %t for %q", options, size, search.found, text)
				}
			}
		}
	}
}

func TestOnlyANamedKeyMustExist(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	if key, err := readKey(t.Context(), ""); key != (sshKey{}) || err != nil {
		t.Errorf("with no name: %v, %v", key, err)
	}
	if _, err := readKey(t.Context(), "deploy"); err == nil || !strings.Contains(err.Error(), "/.ssh/deploy") {
		t.Errorf("with a name: %v", err)
	}
}
