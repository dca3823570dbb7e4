package textfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestJoinedFilesLoseEachByteOrderMark(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".fleetignore")
	if err := os.WriteFile(file, []byte("\ufeff*.ckpt\r\n\ufeffdata\n\ufefflogs\r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(file); err != nil || got != "*.ckpt\ndata\nlogs\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
