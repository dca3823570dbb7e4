//go:build linux

package sftpserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pkg/sftp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns a client of a server that works in a new folder.
func connect(t *testing.T) *sftp.Client {
	t.Chdir(t.TempDir())
	requests, toServer := io.Pipe()
	fromServer, replies := io.Pipe()
	go func() { replies.CloseWithError(Serve(requests, replies)) }()
	client, err := sftp.NewClientPipe(fromServer, toServer)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func holds(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(name); err != nil || string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", name, got, want, err)
	}
}

func TestFilesAreWrittenAsTheirFlagsSay(t *testing.T) {
	client := connect(t)
	write := func(flags int, text string) error {
		file, err := client.OpenFile("a", flags)
		if err != nil {
			return err
		}
		_, err = file.Write([]byte(text))
		return errors.Join(err, file.Close())
	}
	if err := write(os.O_WRONLY, ""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	must(t, write(os.O_WRONLY|os.O_CREATE|os.O_EXCL, "first"))
	if write(os.O_WRONLY|os.O_CREATE|os.O_EXCL, "again") == nil || write(os.O_RDONLY, "again") == nil {
		t.Error("a file was written against its flags")
	}
	must(t, write(os.O_RDWR, "F"))
	must(t, write(os.O_WRONLY|os.O_APPEND, "!"))
	holds(t, "a", "First!")
	must(t, write(os.O_WRONLY|os.O_TRUNC, "new"))
	holds(t, "a", "new")
}

func TestOnlyThePOSIXRenameReplaces(t *testing.T) {
	client := connect(t)
	must(t, os.WriteFile("a", []byte("a"), 0o600))
	must(t, os.WriteFile("b", []byte("b"), 0o600))
	if client.Rename("a", "b") == nil {
		t.Error("rename has replaced a file")
	}
	holds(t, "b", "b")
	must(t, client.PosixRename("a", "b"))
	holds(t, "b", "a")
}

func TestAttributesLinksAndFolders(t *testing.T) {
	client := connect(t)
	must(t, client.Mkdir("dir"))
	const files = 2*namesPerReply + 1
	for i := range files {
		must(t, os.WriteFile(fmt.Sprint("dir/", i), []byte("text"), 0o600))
	}
	if entries, err := client.ReadDir("dir"); len(entries) != files {
		t.Errorf("%d entries, want %d: %v", len(entries), files, err)
	}
	if client.RemoveDirectory("dir") == nil {
		t.Error("a full folder was removed")
	}

	modified := time.Unix(1e9, 0)
	must(t, client.Symlink("dir/0", "link"))
	must(t, client.Link("dir/0", "hard"))
	must(t, client.Truncate("link", 2))
	must(t, client.Chmod("link", 0o640))
	must(t, client.Chtimes("link", modified, modified))
	info, err := client.Stat("hard")
	must(t, err)
	if info.Size() != 2 || info.Mode() != 0o640 || !info.ModTime().Equal(modified) {
		t.Errorf("got %v %v %v", info.Size(), info.Mode(), info.ModTime())
	}
	if target, err := client.ReadLink("link"); target != "dir/0" {
		t.Errorf("the link leads to %q: %v", target, err)
	}
	here, err := client.Getwd()
	must(t, err)
	if got, err := client.RealPath("dir/../new"); got != filepath.Join(here, "new") || !filepath.IsAbs(here) {
		t.Errorf("a path that is yet to be made is %q in %q: %v", got, here, err)
	}
}

func TestARequestThatIsCutShortDoesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	const writesAndCreates = 2 | 8
	whole := reply{typeOpen}.text("made").uint32(writesAndCreates).uint32(0)
	for size := 1; size < len(whole); size++ {
		if err := Serve(bytes.NewReader(whole[:size].packet(1)), io.Discard); !errors.Is(err, errCutShort) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
	if _, err := os.Stat("made"); err == nil {
		t.Error("the file was made")
	}
	must(t, Serve(bytes.NewReader(whole.packet(1)), io.Discard))
	holds(t, "made", "")
}

func TestAnUnknownHandleFailsItsRequest(t *testing.T) {
	for _, kind := range []byte{typeClose, typeRead, typeWrite, typeReaddir, typeFstat, typeFsetstat} {
		var out bytes.Buffer
		must(t, Serve(bytes.NewReader(reply{kind}.text("7").uint32(0).uint32(0).uint32(0).packet(1)), &out))
		if answer := out.Bytes(); answer[4] != typeStatus || answer[12] == statusOK {
			t.Errorf("type %d: got %v", kind, answer)
		}
	}
}
