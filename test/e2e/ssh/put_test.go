//go:build linux

package ssh_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/test/lab"
)

func oldFile(name string, mode fs.FileMode, text string) transfer.File {
	f := transfer.NewFile(name, mode, []byte(text))
	f.ModTime = time.Unix(1e9, 0)
	return f
}

func oddFiles() []transfer.File {
	private := transfer.NewFolder("top/private")
	private.Mode = fs.ModeDir | 0o700
	files := []transfer.File{
		transfer.NewFolder("top"), private, transfer.NewFolder("top/empty"), oldFile("top/private/key", 0o400, "key"),
		transfer.NewLink("top/link", "../nowhere"), oldFile("top/sub/nothing", 0o755, ""),
	}
	names := []string{"-rf", ".hidden", "..two", "*", " a  b ", `back\slash`, "it's \"$(id)\"", "ü\xff", "tab\t\r"}
	for _, name := range append(names, strings.Repeat("long", 60)) {
		files = append(files, oldFile("top/"+name, 0o664, name), oldFile("top/sub/"+name+"/"+name, 0o644, name))
	}
	return files
}

const describeTop = `cd /srv/team
	{ find . -printf '%p %y %m %g %l\n'; find . -type f -printf '%p %Ts\n' -exec cksum {} +; } | LC_ALL=C sort`

func TestAnArchiveLeavesWhatSingleFilesDo(t *testing.T) {
	t.Parallel()
	host, conn := connectToNewHost(t)
	twice := func() (first, second string) {
		host.Run(t, "root", "rm -rf /srv/team; install -d -m 2770 -g docker /srv/team")
		put := func() string {
			if _, err := (transfer.Put{To: "/srv/team", Files: oddFiles()}).Run(t.Context(), conn); err != nil {
				t.Fatal(err)
			}
			return host.Run(t, "alice", describeTop)
		}
		first = put()
		host.Run(t, "alice", `cd /srv/team/top; find . -type f -exec touch {} +; chmod 750 sub
			rm -r sub/-rf .hidden; ln -s empty .hidden; echo mine >other; touch -d @1 other`)
		return first, put()
	}
	host.Before(t, "tar", `[ "$1" = --version ] || { /usr/bin/tar "$@" && echo >>/tmp/unpacked; exit; }`)
	first, second := twice()
	if got := host.Run(t, "root", "wc -l </tmp/unpacked"); got != "2" {
		t.Errorf("%s archives were unpacked", got)
	}
	host.Run(t, "root", "rm -f /usr/local/bin/tar /usr/bin/tar /bin/tar")
	wantFirst, wantSecond := twice()
	for unpacked, single := range map[string]string{first: wantFirst, second: wantSecond} {
		if unpacked != single {
			t.Errorf("only from the archive: %q\nonly file by file: %q", linesNotIn(unpacked, single), linesNotIn(single, unpacked))
		}
	}
}

func linesNotIn(text, other string) []string {
	others := strings.Split(other, "\n")
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(others, line) })
}

func TestPutSendsOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	host, files := sshdHost(t), oddFiles()
	for i := range 200 {
		files = append(files, oldFile(fmt.Sprintf("top/%d/%d", i%10, i), 0o644, "same"))
	}
	const regular = 222
	for i, c := range []struct {
		login, change string
		unchanged     int
	}{
		{"alice", ":", 0},
		{"alice", "cd top", regular},
		{"alice", "cd top/0; echo more >>0; chmod 600 10; touch 20; rm 30", regular - 4},
		{"root", "chown bob /home/alice/top/0/0", regular - 1},
		{"alice", "cd top/0; printf SAME >0; touch -r 10 0", regular - 1},
	} {
		host.Run(t, c.login, c.change)
		result, err := transfer.Put{To: "~", Files: files}.Run(t.Context(), connectTo(t, host))
		if err != nil || result.Unchanged != c.unchanged || result.Files != regular+1 || result.Path != "/home/alice/top" {
			t.Errorf("after %q: %+v, %v", c.change, result, err)
		}
		if got := host.Run(t, "alice", "cd top/0; cat 0 30; stat -c ' %U %a %Y' 0 10 20 | uniq"); got != "samesame alice 644 1000000000" {
			t.Errorf("after %q the host has %q", c.change, got)
		}
		expectSessions(t, host, 2*(i+1)) // the script and SFTP
	}
}

func expectSessions(t *testing.T, host *lab.Host, want int) {
	t.Helper()
	if got := strings.Count(host.SSHLog(t), "Starting session"); got != want {
		t.Errorf("sshd has started %d sessions, not %d", got, want)
	}
}
