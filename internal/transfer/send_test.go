//go:build linux

package transfer

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/remote"
)

// connectHere returns this machine as a host. The sh in beforeTar runs in front of each unpacking.
func connectHere(t *testing.T, beforeTar string) (conn *remote.Conn, unpackings func() int) {
	t.Helper()
	tar, err := exec.LookPath("tar")
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\n[ $1 = --version ] || { printf . >>%s/count; %s; }\nexec %s \"$@\"\n", bin, beforeTar, tar)
	if err := os.WriteFile(bin+"/tar", []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	dialer := remote.NewDialer(remote.Options{Timeout: time.Minute})
	t.Cleanup(func() { _ = dialer.Close() })
	conn, err = dialer.Dial(t.Context(), remote.Target{Name: remote.Local, Host: remote.Local})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn, func() int {
		marks, _ := os.ReadFile(bin + "/count")
		return len(marks)
	}
}

func mixedFiles() []File {
	large := make([]byte, largeFile)
	_, _ = rand.Read(large)
	files := []File{NewFile("a/b/large", 0o751, large), text("a/small", "small"), text("two\nlines", "odd"), NewLink("a/link", "small")}
	for i := range files {
		files[i].ModTime = time.Unix(1e9, 0)
	}
	return files
}

// mustHold fails unless dir has the files, and no others.
func mustHold(t *testing.T, dir string, files []File) {
	t.Helper()
	for _, f := range files {
		name := filepath.Join(dir, f.Path)
		if f.isLink() {
			if target, err := os.Readlink(name); target != f.link {
				t.Errorf("%s leads to %q (%v)", f.Path, target, err)
			}
			continue
		}
		content, _ := os.ReadFile(name)
		info, err := os.Stat(name)
		if err != nil || !bytes.Equal(content, f.content) || info.Mode() != f.Mode || !info.ModTime().Equal(f.ModTime) {
			t.Errorf("%s differs (%v)", f.Path, err)
		}
	}
	count := 0
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".fleet") {
			count++
		}
		return nil
	})
	if count != len(files) {
		t.Errorf("there are %d files, not %d", count, len(files))
	}
}

func TestUploadsOfLargeAndSmallFilesShareAStore(t *testing.T) {
	conn, unpackings := connectHere(t, ":")
	files, store := mixedFiles(), t.TempDir()
	for _, wantSent := range []int{3, 0} {
		dir, progress := t.TempDir(), int64(-1)
		upload := Upload{Dir: dir, Store: store, Files: files, Progress: func(done, total int64) { progress = total - done }}
		result, err := upload.Run(t.Context(), conn)
		if err != nil || result.Sent != wantSent || progress != 0 {
			t.Fatalf("got %+v, %v, with %d bytes to go", result, err, progress)
		}
		mustHold(t, dir, files)
	}
	if unpackings() != 2 {
		t.Errorf("%d archives were unpacked", unpackings())
	}
}

func TestAnUploadOutlivesTheLossOfItsStore(t *testing.T) {
	files, store := mixedFiles(), t.TempDir()
	conn, _ := connectHere(t, "rm -f "+store+"/*-751") // after the survey has listed it
	for range 2 {
		dir := t.TempDir()
		if _, err := (Upload{Dir: dir, Store: store, Files: files}).Run(t.Context(), conn); err != nil {
			t.Fatal(err)
		}
		mustHold(t, dir, files)
	}
}

func TestPutSendsWhatDiffersEvenIfTarFails(t *testing.T) {
	for _, beforeTar := range []string{":", "exit 2"} {
		t.Run(beforeTar, func(t *testing.T) {
			conn, _ := connectHere(t, beforeTar)
			files, dir := mixedFiles(), t.TempDir()
			for _, wantUnchanged := range []int{0, 2} { // a name with a line break is always sent
				result, err := Put{To: dir, Files: files}.Run(t.Context(), conn)
				if err != nil || result.Files != len(files) || result.Unchanged != wantUnchanged {
					t.Fatalf("got %+v, %v", result, err)
				}
				mustHold(t, dir, files)
			}
		})
	}
}

func TestMoreFilesThanOneArchiveHolds(t *testing.T) {
	conn, unpackings := connectHere(t, ":")
	files := mixedFiles()
	for i := range maxArchiveSteps {
		files = append(files, NewLink(fmt.Sprint("links/", i), "."))
	}
	uploaded, put := t.TempDir(), t.TempDir()
	_, uploadErr := Upload{Dir: uploaded, Store: t.TempDir(), Files: files}.Run(t.Context(), conn)
	_, putErr := Put{To: put, Files: files}.Run(t.Context(), conn)
	if err := errors.Join(uploadErr, putErr); err != nil || unpackings() != 4 {
		t.Fatalf("got %v after %d archives", err, unpackings())
	}
	mustHold(t, uploaded, files)
	mustHold(t, put, files)
}

func TestAFileThatChangesOnTheWayReplacesNothing(t *testing.T) {
	conn, _ := connectHere(t, ":")
	for _, size := range []int{10, largeFile} {
		source, dir := filepath.Join(t.TempDir(), "a"), t.TempDir()
		writeErr := os.WriteFile(source, make([]byte, size), 0o644)
		f, readErr := ReadFile("a", source)
		f.Digest()
		if err := errors.Join(writeErr, readErr, os.WriteFile(source, bytes.Repeat([]byte("x"), size), 0o644)); err != nil {
			t.Fatal(err)
		}
		if _, err := (Put{To: dir, Files: []File{f}}).Run(t.Context(), conn); !errors.Is(err, errChanged) {
			t.Errorf("%d bytes: got %v", size, err)
		}
		mustHold(t, dir, nil)
	}
}
