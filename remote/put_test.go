//go:build linux

package remote_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleet/fleet/remote"
	"github.com/fleet/fleet/test/lab"
)

func oldFile(name string, mode fs.FileMode, text string) remote.File {
	f := remote.NewFile(name, mode, []byte(text))
	f.ModTime = time.Unix(1e9, 0)
	return f
}

func oddFiles() []remote.File {
	private := remote.NewFolder("top/private")
	private.Mode = fs.ModeDir | 0o700
	files := []remote.File{
		remote.NewFolder("top"), private, remote.NewFolder("top/empty"), oldFile("top/private/key", 0o400, "key"),
		remote.NewLink("top/link", "../nowhere"), oldFile("top/sub/nothing", 0o755, ""),
	}
	for _, name := range []string{"-rf", ".hidden", "..two", "*", " a  b ", `back\slash`, "it's \"$(id)\"", "ü\xff", "tab\t\r", strings.Repeat("long", 60)} {
		files = append(files, oldFile("top/"+name, 0o664, name), oldFile("top/sub/"+name+"/"+name, 0o644, name))
	}
	return files
}

const describeTop = `cd /srv/team; { find . -printf '%p %y %m %g %l\n'; find . -type f -printf '%p %Ts\n' -exec cksum {} +; } | LC_ALL=C sort`

func TestAStreamLeavesWhatSFTPDoes(t *testing.T) {
	t.Parallel()
	host, conn := connectToNewHost(t)
	twice := func() (first, second string) {
		host.Run(t, "root", "rm -rf /srv/team; install -d -m 2770 -g docker /srv/team")
		put := func() string {
			if _, err := conn.Put(t.Context(), remote.Put{To: "/srv/team", Files: oddFiles()}); err != nil {
				t.Fatal(err)
			}
			return host.Run(t, "alice", describeTop)
		}
		first = put()
		host.Run(t, "alice", `cd /srv/team/top; find . -type f -exec touch {} +; chmod 750 sub; rm -r sub/-rf .hidden; ln -s empty .hidden; echo mine >other; touch -d @1 other`)
		return first, put()
	}
	first, second := twice()
	if usedSFTP(t, host) {
		t.Error("the stream failed")
	}
	host.Run(t, "root", "rm -f /usr/bin/tar /bin/tar")
	wantFirst, wantSecond := twice()
	for streamed, bySFTP := range map[string]string{first: wantFirst, second: wantSecond} {
		if streamed != bySFTP {
			t.Errorf("only from the stream: %q\nonly by SFTP: %q", linesNotIn(streamed, bySFTP), linesNotIn(bySFTP, streamed))
		}
	}
}

func linesNotIn(text, other string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(strings.Split(other, "\n"), line) })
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
		{"alice", "cd top/0; printf SAME >0; touch -r 10 0", 0},
	} {
		host.Run(t, c.login, c.change)
		result, err := connectTo(t, host).Put(t.Context(), remote.Put{To: "~", Files: files})
		if err != nil || result.Unchanged != c.unchanged || result.Files != regular+1 || result.Path != "/home/alice/top" {
			t.Errorf("after %q: %+v, %v", c.change, result, err)
		}
		if got := host.Run(t, "alice", "cd top/0; cat 0 30; stat -c ' %U %a %Y' 0 10 20 | uniq"); got != "samesame alice 644 1000000000" {
			t.Errorf("after %q the host has %q", c.change, got)
		}
		expectSessions(t, host, i+1)
	}
}

func expectSessions(t *testing.T, host *lab.Host, want int) {
	t.Helper()
	if got := strings.Count(host.SSHLog(t), "Starting session"); got != want {
		t.Errorf("sshd has started %d sessions, not %d", got, want)
	}
}
