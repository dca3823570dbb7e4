//go:build linux

package ssh_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/user"
)

func connectToNewHost(t *testing.T) (*lab.Host, *remote.Conn) {
	t.Helper()
	host := lab.Start(t, lab.HostSpec{})[0]
	return host, connectTo(t, host)
}

func connectTo(t *testing.T, host *lab.Host) *remote.Conn {
	t.Helper()
	dialer := remote.NewDialer(remote.Options{ConfigFile: lab.SSHConfig(t, "alice"), Timeout: time.Minute})
	t.Cleanup(func() { _ = dialer.Close() })
	conn, err := dialer.Dial(t.Context(), remote.Target{Name: host.Name, Host: host.Name})
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// withAndWithoutTar runs test on a host that has tar, and on one that has none.
func withAndWithoutTar(t *testing.T, test func(t *testing.T, host *lab.Host, conn *remote.Conn)) {
	for name, hasTar := range map[string]bool{"archive": true, "file by file": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, conn := connectToNewHost(t)
			if !hasTar {
				host.Run(t, "root", "rm -f /usr/bin/tar /bin/tar")
			}
			test(t, host, conn)
		})
	}
}

func TestTheStoreSavesSendingButNeverGivesAWrongFile(t *testing.T) {
	t.Parallel()
	withAndWithoutTar(t, testTheStore)
}

func testTheStore(t *testing.T, host *lab.Host, conn *remote.Conn) {
	host.Run(t, "alice", "mkdir store")
	uploads := 0
	upload := func(files ...transfer.File) string {
		uploads++
		dir := fmt.Sprint("/home/alice/", uploads)
		host.Run(t, "alice", "mkdir "+dir)
		result, err := transfer.Upload{Dir: dir, Store: "/home/alice/store", Files: files}.Run(t.Context(), conn)
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(result.Sent, " sent: ", host.Run(t, "alice", "cd "+dir+"; stat -c %a d d/a | xargs; cat d/a"))
	}
	file := func(mode os.FileMode, text string) transfer.File { return transfer.NewFile("d/a", mode, []byte(text)) }
	hidden := transfer.NewFile(".env", 0o600, []byte("hidden"))
	hidden.Secret = true
	expect := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	expect("first", upload(file(0o644, "one"), hidden), "2 sent: 755 644\none")
	expect("again", upload(file(0o644, "one")), "0 sent: 755 644\none")
	expect("same size and second", upload(file(0o644, "two")), "1 sent: 755 644\ntwo")
	expect("new mode", upload(file(0o755, "two")), "1 sent: 755 755\ntwo")
	expect("the store, and the first upload", host.Run(t, "alice", "cat store/* 1/d/a"), "twoone")
	// This name is part of what hosts have stored.
	const stored = "4d614069df6bdda31262d2eb-3fc4ccfe745870e2c0d99f71f30ff065-755"
	expect("its name in the store", host.Run(t, "alice", "ls -A store"), stored)
	host.Run(t, "alice", "for kept in store/*; do : >$kept; done")
	expect("after a crash emptied it", upload(file(0o755, "two")), "1 sent: 755 755\ntwo")
	host.Run(t, "alice", "rm -r store")
	expect("without a store", upload(file(0o755, "two")), "1 sent: 755 755\ntwo")
	host.Run(t, "alice", "ln -s /dev/shm store")
	expect("with a store on another disk", upload(file(0o755, "two"), hidden), "2 sent: 755 755\ntwo")
}

func TestUploadSaysWhyItFailed(t *testing.T) {
	t.Parallel()
	withAndWithoutTar(t, testUploadFailures)
}

func testUploadFailures(t *testing.T, host *lab.Host, conn *remote.Conn) {
	host.Run(t, "root", "mkdir /small && mount -t tmpfs -o size=64k tmpfs /small && mkdir -m 777 /small/store")
	source := filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(source, []byte("before"), 0o644); err != nil {
		t.Fatal(err)
	}
	edited, err := transfer.ReadFile("a", source)
	edited.Digest()
	if err := errors.Join(err, os.WriteFile(source, []byte("edited"), 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		file transfer.File
		want string
	}{
		{edited, "changed while it was being sent"},
		{transfer.NewFile("../out", 0o644, nil), "not below the target folder"},
		{transfer.NewFile("big", 0o644, make([]byte, 8<<20)), "is full"},
		{transfer.NewFile("sent-whole", 0o644, make([]byte, 100<<10)), "is full"},
	} {
		host.Run(t, "root", "rm -f /small/big /small/.fleet-*")
		_, err := transfer.Upload{Dir: "/small", Store: "/small/store", Files: []transfer.File{c.file}}.Run(t.Context(), conn)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if kept := host.Run(t, "root", "ls /small/store"); kept != "" {
		t.Errorf("the store has %s", kept)
	}
}

func TestValuesStayTextInTheHostsShell(t *testing.T) {
	t.Parallel()
	_, conn := connectToNewHost(t)
	random := rand.New(rand.NewPCG(7, 8))
	pieces := []string{"'", `"`, `\`, "$(id)", "`id`", "\n", " ", "*", "!", "}", "#", "ü", "\xff", "\x01", "%s", "a"}
	var words []string
	for range 500 {
		word := ""
		for range random.IntN(8) {
			word += pieces[random.IntN(len(pieces))]
		}
		words = append(words, word)
	}
	out, err := conn.Run(t.Context(), remote.Script{Text: `printf '%s\0' "$@"; sleep 0 & wait`, Args: words})
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("the words came back changed (%v)", err)
	}
}

func TestAScriptThatTimesOutIsEndedOnTheHost(t *testing.T) {
	t.Parallel()
	host, conn := connectToNewHost(t)
	_, err := conn.Run(t.Context(), remote.Script{Text: "touch began; sleep 3611 & sleep 3611", Timeout: 3 * time.Second})
	if _, timedOut := errors.AsType[*remote.TimeoutError](err); !timedOut {
		t.Fatalf("got %v", err)
	}
	user.Eventually(t, "its processes have gone", func() bool {
		return host.Command("alice", "test -e began && ! pgrep -x sleep").Run() == nil
	})
}

func TestAFileThatIsBeingRewrittenReplacesNoWholeCopy(t *testing.T) {
	t.Parallel()
	host, conn := connectToNewHost(t)
	to := t.TempDir()
	fetch := func(before, meanwhile string) (string, error) {
		host.Run(t, "alice", "mkdir -p out; printf '"+before+"' >out/model")
		entries, err := transfer.List(t.Context(), conn, "/home/alice/out")
		host.Run(t, "alice", meanwhile)
		if err == nil {
			_, err = transfer.Download{Dir: "/home/alice/out", Entries: entries, To: to}.Run(t.Context(), conn)
		}
		text, _ := os.ReadFile(filepath.Join(to, "model"))
		return string(text), err
	}
	for _, c := range []struct {
		before, meanwhile, want string
		fails                   bool
	}{
		{"whole", ":", "whole", false},
		{"whole again", "printf wh >out/model", "whole", true},
		{"a log that", "printf ' grows' >>out/model", "a log that grows", false},
		{"small", ":", "small", false},
	} {
		if got, err := fetch(c.before, c.meanwhile); got != c.want || (err != nil) != c.fails {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
