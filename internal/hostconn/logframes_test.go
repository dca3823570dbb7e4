package hostconn

import (
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fleet/fleet/internal/job"
)

func encoded(head, text string) string {
	return head + " " + base64.StdEncoding.EncodeToString([]byte(text)) + "\n"
}

func linesOf(frames io.Reader, options LogOptions) (string, error) {
	var got []string
	splitter := newLogSplitter([]job.Job{{Name: "a"}, {Name: "b"}}, options, func(line LogLine) {
		mark := ":"
		if line.Redraw {
			mark = "~"
		}
		got = append(got, line.Job.Name+mark+line.Text)
	})
	_, err := io.Copy(newFrameReader(2, splitter.sink), frames)
	splitter.flush()
	return strings.Join(got, " "), err
}

func TestFramesBecomeLines(t *testing.T) {
	live := LogOptions{Follow: true, Redraws: true}
	for _, c := range []struct {
		name, frames string
		options      LogOptions
		want         string
	}{
		{"a job's lines stay together", "raw 0 5\nx\r\nyzraw 1 2\nw\n", LogOptions{}, "a:x a:yz b:w"},
		{"followed jobs take turns", "raw 0 1\nx" + encoded("base64 1", "w\n") + "raw 0 2\ny\n", live, "b:w a:xy"},
		{"a log may look like frames", "raw 0 8\ncut 1 0\n", live, "a:cut 1 0"},
		{
			"the rest of a part is dropped before it is read", "part 0 1 0 2\nraw 0 2\nx\npart 0 2 0 2\nraw 0 2\ny\n", live,
			"a:x a:" + job.LogCutNotice(job.LogPartSize-2) + " a:y",
		},
		{"a bar", "raw 0 4\n\r1\r2raw 0 2\n\r2raw 0 3\n\r3\n", live, "a~2 a:\r1\r2\r2\r3 a~"},
		{"a bar that returns after each state", "raw 0 4\n1\r2\r", live, "a~2 a~ a:1\r2"},
		{"redraws are only for those who ask", "raw 0 2\n\r1" + encoded("sample 0", "\r2"), LogOptions{Follow: true}, "a:\r1"},
		{"samples are ahead of the log", encoded("sample 0", "\r9") + encoded("base64 0", "\r1"), live, "a~9 a~ a:\r1"},
	} {
		for _, frames := range []io.Reader{strings.NewReader(c.frames), iotest.OneByteReader(strings.NewReader(c.frames))} {
			if got, err := linesOf(frames, c.options); got != c.want || err != nil {
				t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
			}
		}
	}
}

func TestWhatIsNotAFrameIsRefused(t *testing.T) {
	for _, frames := range []string{
		"hello\n", "raw 2 1\nx", "raw -1 1\nx", "raw 0 -1\n", "base64 0 !\n", "new 0\n", strings.Repeat("x", 5000),
	} {
		if _, err := linesOf(strings.NewReader(frames), LogOptions{}); !errors.Is(err, errNotALog) {
			t.Errorf("%.20q: got %v", frames, err)
		}
	}
}
