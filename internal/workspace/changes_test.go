package workspace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/transfer"
)

func TestWhatGoesAsChanges(t *testing.T) {
	file := func(name, text string) transfer.File { return transfer.NewFile(name, 0o644, []byte(text)) }
	train, model := file("train.py", "1"), file("lib/model.py", "2")
	large := file("weights", strings.Repeat("x", maxChangedBytes+1))
	before := listOf([]transfer.File{train, model}, "")
	for name, c := range map[string]struct {
		files []transfer.File
		want  string // what is removed, the new folders and the new files
	}{
		"an edit":          {[]transfer.File{file("train.py", "3"), model}, "[train.py] [] [train.py]"},
		"another mode":     {[]transfer.File{transfer.NewFile("train.py", 0o755, []byte("1")), model}, "[train.py] [] [train.py]"},
		"a folder is gone": {[]transfer.File{train}, "[lib lib/model.py] [] []"},
		"folder to file":   {[]transfer.File{train, file("lib", "")}, "[lib lib/model.py] [] [lib]"},
		"file to folder":   {[]transfer.File{file("train.py/a/b", ""), model}, "[train.py] [train.py train.py/a] [train.py/a/b]"},
		"listed twice":     {[]transfer.File{train, model, file("new", ""), file("new", "")}, "[] [] [new]"},
		"a new link":       {[]transfer.File{train, model, transfer.NewLink("data", "/data")}, "upload"},
		"a large file":     {[]transfer.File{train, model, large}, "upload"},
	} {
		changes := before.changesTo(listOf(c.files, ""), c.files)
		var paths []string
		for _, added := range changes.Files {
			paths = append(paths, string(added.Path))
		}
		got := fmt.Sprint([]string(changes.Removed), []string(changes.Folders), paths)
		if changes.From == "" {
			got = "upload"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
