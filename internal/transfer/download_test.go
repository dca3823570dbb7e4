//go:build unix

package transfer

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/listlimit"
)

// A download's folder lies this deep in the test's, so that what escapes it stays in sight.
const downloadsBelow = "1/2/3/4/5/6/7/8/to"

// checkConfined fails if anything lies beside the folder, or a link in it leads out.
func checkConfined(t *testing.T, top string) {
	t.Helper()
	top, _ = filepath.EvalSymlinks(top)
	to := filepath.Join(top, downloadsBelow) + "/"
	_ = filepath.WalkDir(top, func(name string, _ fs.DirEntry, _ error) error {
		if strings.HasPrefix(to, name+"/") {
			return nil
		}
		leadsTo, err := filepath.EvalSymlinks(name)
		if !strings.HasPrefix(name, to) || err == nil && !strings.HasPrefix(leadsTo+"/", to) {
			t.Errorf("%s is or leads outside the folder", strings.TrimPrefix(name, top))
		}
		return nil
	})
}

// Each word is an entry: FOLDER/, LINK>TARGET or FILE. Each is a download of its own, so that they come in order.
func FuzzDownloadStaysInItsFolder(f *testing.F) {
	f.Add("../x ../y/ a/../../x a/ ../l>.")
	f.Add("up>.. up/x a/b/up>../../.. a/here>. a/far>here/../.. a/far/x")
	f.Add("a/up>.. a/up/out>.. out/x")
	f.Fuzz(func(t *testing.T, words string) {
		if strings.Count(words, "..") > 20 || strings.Contains(words, strings.Repeat("../", 8)) {
			return
		}
		top := t.TempDir()
		for word := range strings.FieldsSeq(words) {
			name, target, isLink := strings.Cut(word, ">")
			entry := Entry{Path: name, Mode: 0o644, Size: 4}
			if strings.HasPrefix(name, "/") {
				entry.Path = top + name
			}
			if isLink {
				entry.Mode = fs.ModeSymlink
			} else if strings.HasSuffix(name, "/") {
				entry.Mode = fs.ModeDir
			}
			if strings.HasPrefix(target, "/") {
				target = top + target
			}
			host := mockHost{links: map[string]string{path.Join("/from", entry.Path): target}}
			// Most of these are refused.
			_, _ = Download{Dir: "/from", Entries: []Entry{entry}, To: filepath.Join(top, downloadsBelow), Exact: true}.Run(t.Context(), host)
			checkConfined(t, top)
		}
	})
}

func TestNamesOfAListingLeadNowhereElse(t *testing.T) {
	names := []string{"../../x", "a/..", "/", "b/.", "sound"}
	host := mockHost{list: func(dir string, n int) *mockFile {
		if dir != "/from" || n >= len(names) {
			return nil
		}
		return &mockFile{name: names[n]}
	}}
	top := t.TempDir()
	entries, err := List(t.Context(), host, "/from")
	if err != nil {
		t.Fatal(err)
	}
	_, _ = Download{Dir: "/from", Entries: entries, To: filepath.Join(top, downloadsBelow)}.Run(t.Context(), host)
	checkConfined(t, top)
	if text, err := os.ReadFile(filepath.Join(top, downloadsBelow, "sound")); string(text) != "sent" {
		t.Errorf("the sound file has %q (%v)", text, err)
	}
}

func TestAnEndlessTreeIsCutOff(t *testing.T) {
	host := mockHost{list: func(_ string, n int) *mockFile {
		if n > 0 {
			return nil
		}
		return &mockFile{strings.Repeat("d", 200), fs.ModeDir}
	}}
	if _, err := List(t.Context(), host, "/from"); !errors.Is(err, listlimit.ErrExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestOneDownloadThatFailsLeavesTheOthers(t *testing.T) {
	top := t.TempDir()
	if err := os.WriteFile(top+"/file", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	entries := []Entry{{Path: "a", Mode: 0o644, Size: 4}}
	results, errs := DownloadAll(t.Context(), mockHost{}, []Download{
		{Dir: "/from", Entries: entries, To: top + "/file/to"},
		{Dir: "/from", To: top + "/none"},
		{Dir: "/from", Entries: entries, To: top + "/to"},
	}, nil)
	text, _ := os.ReadFile(top + "/to/a")
	if errs[0] == nil || errs[1] != nil || errs[2] != nil || results[2].Fetched != 1 || string(text) != "sent" {
		t.Errorf("got %v, %v and %q", results, errs, text)
	}
}

func TestAFileComesWholeWhateverSizeItWasListedWith(t *testing.T) {
	for _, size := range []int64{0, 3, 4, 5, 1 << 20} {
		to := t.TempDir()
		_, err := Download{Dir: "/from", Entries: []Entry{{Path: "file", Mode: 0o644, Size: size}}, To: to}.Run(t.Context(), mockHost{})
		if got, _ := os.ReadFile(filepath.Join(to, "file")); err != nil || string(got) != "sent" {
			t.Errorf("listed with %d bytes: got %q and %v", size, got, err)
		}
	}
}
