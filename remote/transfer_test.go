//go:build linux

package remote_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

// byStreamAndBySFTP runs test on a host that has tar, and on one that has none.
func byStreamAndBySFTP(t *testing.T, test func(t *testing.T, host *lab.Host, conn *remote.Conn, streams bool)) {
	for name, streams := range map[string]bool{"stream": true, "sftp": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, conn := connectToNewHost(t)
			if !streams {
				host.Run(t, "root", "rm -f /usr/bin/tar /bin/tar")
			}
			test(t, host, conn, streams)
		})
	}
}

func usedSFTP(t *testing.T, host *lab.Host) bool {
	return strings.Contains(host.SSHLog(t), "subsystem 'sftp'")
}

func TestTheStoreSavesSendingButNeverGivesAWrongFile(t *testing.T) {
	t.Parallel()
	byStreamAndBySFTP(t, testTheStore)
}

func testTheStore(t *testing.T, host *lab.Host, conn *remote.Conn, streams bool) {
	host.Run(t, "alice", "mkdir store")
	uploads := 0
	upload := func(files ...remote.File) string {
		uploads++
		dir := fmt.Sprint("/home/alice/", uploads)
		host.Run(t, "alice", "mkdir "+dir)
		result, err := conn.Upload(t.Context(), remote.Upload{Dir: dir, Store: "/home/alice/store", Files: files})
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(result.Sent, " sent: ", host.Run(t, "alice", "cd "+dir+"; stat -c %a d d/a | xargs; cat d/a"))
	}
	file := func(mode os.FileMode, text string) remote.File { return remote.NewFile("d/a", mode, []byte(text)) }
	hidden := remote.NewFile(".env", 0o600, []byte("hidden"))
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
	expect("its name in the store", host.Run(t, "alice", "ls store"), "4d614069df6bdda31262d2eb-3fc4ccfe745870e2c0d99f71f30ff065-755")
	host.Run(t, "alice", "for kept in store/*; do : >$kept; done")
	expect("after a crash emptied it", upload(file(0o755, "two")), "1 sent: 755 755\ntwo")
	host.Run(t, "alice", "rm -r store")
	expect("without a store", upload(file(0o755, "two")), "1 sent: 755 755\ntwo")
	expect("SFTP was used", fmt.Sprint(usedSFTP(t, host)), fmt.Sprint(!streams))
	host.Run(t, "alice", "ln -s /dev/shm store")
	expect("with a store on another disk", upload(file(0o755, "two"), hidden), "2 sent: 755 755\ntwo")
}

func TestUploadSaysWhyItFailed(t *testing.T) {
	t.Parallel()
	byStreamAndBySFTP(t, testUploadFailures)
}

func testUploadFailures(t *testing.T, host *lab.Host, conn *remote.Conn, _ bool) {
	host.Run(t, "root", "mkdir /small && mount -t tmpfs -o size=64k tmpfs /small && mkdir -m 777 /small/store")
	source := filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(source, []byte("before"), 0o644); err != nil {
		t.Fatal(err)
	}
	edited, err := remote.ReadFile("a", source)
	if err := errors.Join(err, os.WriteFile(source, []byte("edited"), 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		file remote.File
		want string
	}{
		{edited, "changed while it was being sent"},
		{remote.NewFile("../out", 0o644, nil), "not below the target folder"},
		{remote.NewFile("big", 0o644, make([]byte, 8<<20)), "is full"},
		{remote.NewFile("sent-whole", 0o644, make([]byte, 100<<10)), "is full"},
	} {
		host.Run(t, "root", "rm -f /small/big")
		if _, err := conn.Upload(t.Context(), remote.Upload{Dir: "/small", Store: "/small/store", Files: []remote.File{c.file}}); err == nil || !strings.Contains(err.Error(), c.want) {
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
	user.Eventually(t, "its processes have gone", func() bool { return host.Command("alice", "test -e began && ! pgrep -x sleep").Run() == nil })
}

func TestAFileThatIsBeingRewrittenReplacesNoWholeCopy(t *testing.T) {
	t.Parallel()
	host, conn := connectToNewHost(t)
	to := t.TempDir()
	fetch := func(before, meanwhile string) (string, error) {
		host.Run(t, "alice", "mkdir -p out; printf '"+before+"' >out/model")
		entries, err := conn.List(t.Context(), "/home/alice/out")
		if host.Run(t, "alice", meanwhile); err == nil {
			_, err = conn.Download(t.Context(), remote.Download{Dir: "/home/alice/out", Entries: entries, To: to})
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
