package joblog

import (
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

func read(t *testing.T, dir string, isLive func() bool) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if err := Copy(t.Context(), dir, &out, &errs, isLive); err != nil {
		t.Fatal(err)
	}
	return out.String(), errs.String()
}

func hasEnded() bool { return false }

func newWriter(t *testing.T, startSize, partSize int64) *Writer {
	w, err := create(t.TempDir(), startSize, partSize)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func TestAFollowerGetsEachStreamWhole(t *testing.T) {
	w := newWriter(t, 50, 40)
	random := rand.New(rand.NewPCG(3, 4))
	want := map[Stream]string{}
	rounds := 0
	stdout, stderr := read(t, w.dir, func() bool {
		for range 3 {
			stream, text := Stream(1+random.IntN(2)), strconv.Itoa(random.IntN(100000))
			w.Append(stream, []byte(text))
			want[stream] += text
		}
		rounds++
		return rounds < 20
	})
	if stdout != want[Stdout] || stderr != want[Stderr] {
		t.Errorf("got %q and %q, want %v", stdout, stderr, want)
	}
}

func TestALongLogKeepsItsStartAndItsEnd(t *testing.T) {
	w := newWriter(t, 5, 4)
	w.Append(Stdout, []byte("start"+strings.Repeat("-", 400)+"the end"))
	stdout, stderr := read(t, w.dir, hasEnded)
	if stdout != "startthe end" || !strings.Contains(stderr, "cut here") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
	if files, _ := os.ReadDir(w.dir); len(files) != 3 {
		t.Errorf("it keeps %v", files)
	}
}

func TestWhatAFullDiskRefusesIsOwnedUpTo(t *testing.T) {
	w := newWriter(t, 1000, 1000)
	w.Append(Stdout, []byte("before"))
	file := w.file
	w.file = nil // takes no write
	w.Append(Stdout, []byte("lost"))
	w.file = file
	w.Append(Stdout, []byte("after"))
	if stdout, stderr := read(t, w.dir, hasEnded); stdout != "beforeafter" || !strings.Contains(stderr, "4 bytes of output are missing") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}
