package tree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/hint"
)

func TestPatternsThatWereAppendedInUTF16AreRefused(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, ".fleetignore"), []byte("data\nk\x00e\x00y\x00\r\x00\n\x00"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(root, nil, nil); !hint.IsUsage(err) || !strings.Contains(err.Error(), "line 2: the file goes on in UTF-16") {
		t.Errorf("got %v", err)
	}
}
