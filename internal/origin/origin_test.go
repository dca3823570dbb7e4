package origin

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestWhichFolderIsTheProject(t *testing.T) {
	known := Record{Path: "/home/a/p1/code", Home: "/home/a", Created: "1", Files: []string{"a", "b", "c", "d"}}
	for name, c := range map[string]struct {
		self               Record
		stillThere, isSame bool
	}{
		"itself, all rewritten":      {Record{Path: known.Path, Home: "/home/a", Created: "1", Files: []string{"x"}}, false, true},
		"a fresh clone in its place": {Record{Path: known.Path, Home: "/home/a", Created: "2", Files: known.Files}, false, true},
		"another in its place":       {Record{Path: known.Path, Home: "/home/a", Created: "2", Files: []string{"x"}}, false, false},
		"a copy beside it":           {Record{Path: "/home/a/p2/code", Home: "/home/a", Files: known.Files}, true, false},
		"moved and rewritten":        {Record{Path: "/home/a/p2/code", Home: "/home/a", Created: "1", Files: []string{"x"}}, false, true},
		"moved to another disk":      {Record{Path: "/data/code", Home: "/home/a", Created: "2", Files: known.Files}, false, true},
		"new, after it was deleted":  {Record{Path: "/home/a/p2/code", Home: "/home/a", Created: "2", Files: []string{"x"}}, false, false},
		"a second laptop, one edit":  {Record{Path: "/Users/a/code", Home: "/Users/a", Files: []string{"a", "b", "c", "x"}}, true, true},
		"a second laptop, half same": {Record{Path: "/Users/a/code", Home: "/Users/a", Files: []string{"a", "x"}}, false, false},
		"an empty folder to fetch":   {Record{Path: "/Users/a/code", Home: "/Users/a"}, false, true},
	} {
		_, relation := compare(c.self, []Record{known}, func(string) bool { return c.stillThere })
		if isSame := relation != different; isSame != c.isSame {
			t.Errorf("%s: the same project is %v, want %v", name, isSame, c.isSame)
		}
	}
}

func TestCopiesOfAFolderGiveOneSample(t *testing.T) {
	write := func(files map[string]string) []string {
		root := t.TempDir()
		for name, text := range files {
			if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		return sample(root)
	}
	plain := write(map[string]string{"train.py": "a\nb\n", "src/model.py": "m\n"})
	used := write(map[string]string{"train.py": "a\r\nb\r\n", "src/model.py": "m\r\n", ".env": "KEY=1", "results/x": "x", "fleet.toml": "#"})
	if len(plain) != 2 || !slices.Equal(plain, used) {
		t.Errorf("the samples are %v and %v", plain, used)
	}
}
