package transfer

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"
)

func text(name, content string) File { return NewFile(name, 0o644, []byte(content)) }

// sized is for plans alone: it has no such content.
func sized(name string, size int64) File {
	f := text(name, "")
	f.Size = size
	return f
}

func copyOf(f File, key string) hostCopy {
	return hostCopy{size: f.Size, mode: f.Mode, digestPrefix: f.contentDigest()[:8], storeKey: key}
}

// describe has a "|" between rounds or archives.
func describe(groups [][]step) string {
	verbs := map[action]string{
		makeFolder: "mkdir", makeStaging: "stage", setMode: "chmod", writeFile: "write",
		makeSymlink: "symlink", linkFromStore: "reuse", linkToStore: "keep",
	}
	var described []string
	for _, group := range groups {
		var words []string
		for _, s := range group {
			words = append(words, verbs[s.action]+" "+s.path)
		}
		described = append(described, strings.Join(words, ", "))
	}
	return strings.Join(described, " | ")
}

func TestPlans(t *testing.T) {
	same, secret := text("d/same", "same"), text(".env", "key")
	secret.Secret = true
	project := []File{same, text("d/edited", "new"), secret, NewLink("link", "d")}
	stored := map[string][]hostCopy{
		"d/same":   {copyOf(text("", "older"), "older"), copyOf(same, "same")},
		"d/edited": {copyOf(text("", "old"), "old")},
		".env":     {copyOf(secret, "leaked")},
	}
	tree := map[string]folder{".": {}, "d": {}}
	for name, c := range map[string]struct {
		files                      []File
		host                       inventory
		rounds, archives, outdated string
		sent, unchanged            int
	}{
		"small files are one archive": {
			files: project, host: inventory{canUnpack: true},
			archives: "mkdir d, write d/same, write d/edited, write .env, symlink link", sent: 3,
		},
		"a store gives what is unchanged, and never a secret": {
			files: project, host: inventory{canUnpack: true, hasStore: true, copies: stored},
			archives: "mkdir d, reuse d/same, write d/edited, keep d/edited, write .env, symlink link",
			outdated: "leaked old older", sent: 2, unchanged: 1,
		},
		"without tar": {
			files: project, host: inventory{hasStore: true, copies: stored},
			rounds:   "mkdir d | chmod d, reuse d/same, write d/edited, write .env, symlink link | keep d/edited",
			outdated: "leaked old older", sent: 2, unchanged: 1,
		},
		"a large file goes by itself": {
			files: []File{sized("a/b/large", largeFile), sized("a/c/small", largeFile-1)}, host: inventory{canUnpack: true, hasStore: true},
			rounds:   "mkdir a | mkdir a/b | chmod a, chmod a/b, write a/b/large",
			archives: "mkdir a/c, keep a/b/large, write a/c/small, keep a/c/small", sent: 2,
		},
		"a put waits in the nearest folder that exists": {
			files:    []File{same, text("d/new/a", "a"), text("top", "b")},
			host:     inventory{canUnpack: true, staging: "S", madeStaging: "S", folders: tree, copies: stored},
			archives: "stage d/S, mkdir d/S/new, write d/S/new/a, write S/top", sent: 2, unchanged: 1,
		},
		"a private folder is closed before anything is in it": {
			files: []File{text("d/new/a", "a")}, host: inventory{staging: "S", folders: tree},
			rounds: "stage d/S | chmod d/S | mkdir d/S/new | chmod d/S/new, write d/S/new/a", sent: 1,
		},
		"a put of nothing new": {
			files: []File{same}, host: inventory{canUnpack: true, staging: "S", folders: tree, copies: stored}, unchanged: 1,
		},
	} {
		p := makePlan(c.files, c.host, time.Now())
		got := []any{describe(p.rounds), describe(p.archives), strings.Join(p.outdated, " "), p.result.Sent, p.result.Unchanged}
		want := []any{c.rounds, c.archives, c.outdated, c.sent, c.unchanged}
		if !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}

func TestOnlyAnEqualCopyIsUnchanged(t *testing.T) {
	f := text("a", "one")
	for what, have := range map[string]hostCopy{
		"content":   copyOf(text("a", "two"), ""),
		"mode":      copyOf(NewFile("a", 0o755, []byte("one")), ""),
		"size":      {size: 0, mode: f.Mode, digestPrefix: f.contentDigest()},
		"no digest": {size: f.Size, mode: f.Mode},
	} {
		if have.isCopyOf(f) {
			t.Errorf("a copy passes in spite of its %s", what)
		}
	}
}

func TestNewFoldersInheritSetgidAndBecomeReadOnlyLast(t *testing.T) {
	outer, inner := NewFolder("a"), NewFolder("a/b")
	outer.Mode, inner.Mode = fs.ModeDir|0o555, fs.ModeDir|0o500
	host := inventory{canUnpack: true, staging: "S", folders: map[string]folder{".": {setgid: true}}}
	p := makePlan([]File{outer, inner}, host, time.Now())
	var got []string
	for _, s := range slices.Concat(p.archives[0], p.readOnly) {
		got = append(got, fmt.Sprintf("%s %o", s.path, headerOf(s).Mode))
	}
	if want := []string{"S 2700", "S/a 2755", "S/a/b 2700", "a/b 2500", "a 2555"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestArchivesAreBounded(t *testing.T) {
	for _, c := range []struct {
		count int
		size  int64
		want  []int
	}{
		{maxArchiveSteps, 1, []int{maxArchiveSteps}},
		{maxArchiveSteps + 1, 1, []int{maxArchiveSteps, 1}},
		{600, 1 << 20, []int{256, 256, 88}},
	} {
		files := make([]File, c.count)
		for i := range files {
			files[i] = sized(fmt.Sprint(i), c.size)
		}
		var got []int
		for _, archive := range makePlan(files, inventory{canUnpack: true}, time.Now()).archives {
			got = append(got, len(archive))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d files of %d bytes: got %v", c.count, c.size, got)
		}
	}
}
