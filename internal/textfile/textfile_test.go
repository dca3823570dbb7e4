package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAHugeFileIsNotRead(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(file, 1<<30); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadBytes(file); err == nil || !strings.Contains(err.Error(), "larger than 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestJoinedFilesLoseEachByteOrderMark(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".fleetignore")
	if err := os.WriteFile(file, []byte("\ufeff*.ckpt\r\n\ufeffdata\n\ufefflogs\r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(file); err != nil || got != "*.ckpt\ndata\nlogs\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
