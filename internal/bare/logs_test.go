//go:build linux

package bare

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A logHost is this machine, with its claims and one job's folder in a folder of the test.
type logHost struct {
	t   *testing.T
	dir string
}

func newLogHost(t *testing.T, files map[string]string) logHost {
	h := logHost{t, t.TempDir()}
	must(t, os.MkdirAll(h.path(""), 0o700))
	for name, content := range files {
		h.add(name, content)
	}
	return h
}

func (h logHost) path(name string) string { return filepath.Join(h.dir, "jobs", "a", name) }

func (h logHost) add(name, content string) {
	file, err := os.OpenFile(h.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(h.t, err)
	_, err = file.WriteString(content)
	must(h.t, err)
	must(h.t, file.Close())
}

func (h logHost) read(options hostconn.LogOptions, emit func(hostconn.LogLine)) error {
	target, err := remote.ParseTarget(remote.Local)
	must(h.t, err)
	dialer := remote.NewDialer(remote.Options{})
	defer dialer.Close()
	conn, err := dialer.Dial(h.t.Context(), target)
	must(h.t, err)
	script := sh.Script{Text: "host_dir=" + sh.Quote(h.dir) + "; claims_dir=$host_dir\n" + logsScript}
	host := hostconn.Host{Conn: conn, RemoteDir: h.dir}
	return hostconn.StreamLogs(h.t.Context(), host, []job.Job{{Name: "train", Handle: "a"}}, options, emit, script)
}

func TestALogIsReadAcrossItsParts(t *testing.T) {
	whole := map[string]string{"log": "a\nb", "log.1": "c\nd\n", "log.2": "e\nf", "log.1.streams": "no", "log.streams": "no"}
	capped := map[string]string{"log": "a\nb", "log.9": "c\nd\n", "log.10": "e\n"}
	cut := job.LogCutNotice(8 * job.LogPartSize)
	for _, c := range []struct {
		files map[string]string
		tail  int
		want  string
	}{
		{whole, -1, "a|bc|d|e|f"},
		{whole, 0, ""},
		{whole, 2, "e|f"},
		{whole, 4, "bc|d|e|f"},
		{whole, 99, "a|bc|d|e|f"},
		{capped, -1, "a|b|" + cut + "|c|d|e"},
		{capped, 0, ""},
		{capped, 2, "d|e"},
		{capped, 99, "a|b|" + cut + "|c|d|e"},
		{map[string]string{"log": ""}, 3, ""},
	} {
		var got []string
		must(t, newLogHost(t, c.files).read(hostconn.LogOptions{Tail: c.tail}, func(line hostconn.LogLine) { got = append(got, line.Text) }))
		if strings.Join(got, "|") != c.want {
			t.Errorf("the last %d lines of %q are %q, want %q", c.tail, c.files, got, c.want)
		}
	}
}

func TestAMissingLogIsAnError(t *testing.T) {
	err := newLogHost(t, nil).read(hostconn.LogOptions{Tail: -1}, func(hostconn.LogLine) {})
	if err == nil || !strings.Contains(err.Error(), "log of train") {
		t.Errorf("got %v", err)
	}
}

func TestFollowingShowsABarAndGoesOnPastACut(t *testing.T) {
	h := newLogHost(t, map[string]string{"log": "start\n\r1%\r2%"})
	claim, err := os.Create(filepath.Join(h.dir, "a"))
	must(t, err)
	must(t, syscall.Flock(int(claim.Fd()), syscall.LOCK_EX))

	var got []string
	must(t, h.read(hostconn.LogOptions{Tail: -1, Follow: true, Redraws: true}, func(line hostconn.LogLine) {
		if line.Redraw {
			line.Text = "~" + line.Text
		}
		got = append(got, line.Text)
		switch line.Text {
		case "~2%":
			h.add("log", "\r3%")
		case "~3%":
			h.add("log.3", "later\n")
		case "later":
			h.add("log.3", "end")
			must(t, claim.Close())
		}
	}))
	want := "start|~2%|~3%|~|\r1%\r2%\r3%|" + job.LogCutNotice(2*job.LogPartSize) + "|later|end"
	if strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
